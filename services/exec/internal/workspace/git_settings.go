package workspace

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/gitconfig"
)

const (
	gitConfigName   = "config"
	maxGitFileBytes = 1 << 20
	// maxGitConfigCount terminates an include cycle.
	maxGitConfigCount = 32

	// A detached gc or maintenance process would be killed halfway when the call ends.
	disableAutoDetach = "[gc]\n\tautoDetach = false\n[maintenance]\n\tautoDetach = false\n"
	// failingFilter replaces a required filter, whose command line can contain a key. With no command at all, git
	// would not report why it fails.
	failingFilter = `echo "azshelter does not pass on this filter from your global git settings. ` +
		`Define it in the repository." >&2; false`
)

var (
	// copiedGitKeys matches the settings that affect a commit. The others may contain tokens.
	copiedGitKeys = regexp.MustCompile(`^((user|author|committer)\.(name|email)|init\.defaultbranch|core\.autocrlf|` +
		`safe\.directory|(commit|tag)\.gpgsign|filter\.lfs\.\w+)$`)
	gitFalseValues = []string{"false", "no", "off", "0", ""}
	gitEscaper     = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
)

// gitCopier builds the private home's git files from the user's. It follows includes itself, since their conditions
// depend on the repository in use, and since git would follow an include that a command has redirected.
//
// In its methods, isTrusted means that no command can have chosen path.
type gitCopier struct {
	workspace   *Workspace
	files       map[string][]byte
	configCount int
}

// copyGitSettings returns the files for ~/.config/git, by name.
func copyGitSettings(w *Workspace) map[string][]byte {
	c := &gitCopier{workspace: w, files: map[string][]byte{}}
	config := []byte(disableAutoDetach)
	defaultIgnoreFile := filepath.Join(gitconfig.UserDirectory(), "ignore")
	if _, err := os.Lstat(defaultIgnoreFile); err == nil {
		config = append(config, c.copyIgnoreFile(defaultIgnoreFile, true)...)
	}
	for _, path := range gitconfig.ListGlobalFiles() {
		config = append(config, c.copyConfig(path, true)...)
	}
	c.files[gitConfigName] = config
	return c.files
}

// copyConfig returns the settings of the file at path that commands get.
func (c *gitCopier) copyConfig(path string, isTrusted bool) (config []byte) {
	c.configCount++
	if c.configCount > maxGitConfigCount {
		return nil
	}
	isTrusted = isTrusted && !c.workspace.WritablePaths().CanRedirect(path)
	copyIncluded := func(value string) []byte {
		return c.copyConfig(paths.JoinUncleaned(filepath.Dir(path), paths.ExpandHome(value)), isTrusted)
	}
	entries, _ := gitconfig.Parse(c.readFile(path, isTrusted)) // The user's own git fails on an invalid file too.
	for _, entry := range entries {
		key := entry.Key()
		value := entry.Value
		switch {
		case copiedGitKeys.MatchString(key):
			if key == "safe.directory" && strings.HasPrefix(value, "~") {
				value = paths.ExpandHome(value)
			}
			config = append(config, formatGitSetting(key, value)...)
		case key == "core.excludesfile":
			config = append(config, c.copyIgnoreFile(paths.ExpandHome(value), isTrusted)...)
		case key == "include.path":
			config = append(config, copyIncluded(value)...)
		case entry.Section == "includeif" && entry.Name == "path":
			condition := absolutizeCondition(entry.Subsection, path)
			config = append(config, formatGitSetting("includeif."+condition+".path", c.addFile(copyIncluded(value)))...)
		case entry.Section == "filter" && entry.Name == "required" && !slices.Contains(gitFalseValues, strings.ToLower(value)):
			filter := "filter." + entry.Subsection
			config = slices.Concat(config,
				formatGitSetting(key, value),
				formatGitSetting(filter+".clean", failingFilter),
				formatGitSetting(filter+".smudge", failingFilter))
		}
	}
	return config
}

// copyIgnoreFile returns a core.excludesfile setting for a copy of path. If commands can influence which file path
// refers to, the setting has path itself, so that git opens it inside the sandbox.
func (c *gitCopier) copyIgnoreFile(path string, isTrusted bool) []byte {
	switch {
	case !filepath.IsAbs(path):
		// git resolves it relative to each repository.
	case isTrusted && !c.workspace.WritablePaths().CanRedirect(path):
		path = c.addFile(c.readFile(path, true))
	case !c.workspace.ReadablePaths().Contains(paths.Resolve(path)):
		return nil // git exits with an error if the file exists and is unreadable.
	}
	return formatGitSetting("core.excludesfile", path)
}

// addFile adds content to c.files and returns the path that it will have.
func (c *gitCopier) addFile(content []byte) string {
	name := fmt.Sprint("copy-", len(c.files))
	c.files[name] = content
	return filepath.Join(c.workspace.gitConfigDirectory(), name)
}

// readFile returns nil unless path is a regular file of at most maxGitFileBytes. An untrusted path must also be
// readable by commands.
func (c *gitCopier) readFile(path string, isTrusted bool) []byte {
	open := os.OpenFile
	if !isTrusted {
		open = Files{Readable: c.workspace.ReadablePaths()}.Open
	}
	file, err := open(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxGitFileBytes {
		return nil
	}
	content, _ := io.ReadAll(io.LimitReader(file, maxGitFileBytes))
	return content
}

// absolutizeCondition expands "~/" and "./" in an includeIf condition of configPath, so that it has the same meaning
// in another file and under another HOME.
func absolutizeCondition(condition, configPath string) string {
	kind, pattern, _ := strings.Cut(condition, ":")
	for prefix, directory := range map[string]string{"~/": paths.ExpandHome("~"), "./": filepath.Dir(configPath)} {
		if rest, found := strings.CutPrefix(pattern, prefix); found && strings.HasPrefix(kind, "gitdir") {
			return kind + ":" + filepath.ToSlash(paths.Resolve(directory)) + "/" + rest
		}
	}
	return condition
}

func formatGitSetting(key, value string) []byte {
	section, name, _ := strings.Cut(key, ".")
	if subsection, lastPart, found := strings.CutLast(name, "."); found {
		name = lastPart
		if subsection != "" {
			section += ` "` + gitEscaper.Replace(subsection) + `"`
		}
	}
	return fmt.Appendf(nil, "[%s]\n\t%s = \"%s\"\n", section, name, gitEscaper.Replace(value))
}
