package protect

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/gitconfig"
)

const (
	// Linux follows no more symlinks in one path.
	maxSymlinks = 40
	// Symlinks are followed in a protected directory and in its subdirectories, but no deeper.
	maxSymlinkSearchDepth = 2

	reasonConfig   = "git reads it as configuration outside the sandbox"
	reasonWorktree = "a repository's core.worktree names it"
	reasonPinned   = "moving it would change which hooks or included files git uses"
)

// scope is what a reference denies.
type scope int

const (
	// scopeTree denies every change at and below the path, and moving or replacing an ancestor.
	scopeTree scope = iota
	// scopeLocation denies only moving or replacing the path or an ancestor.
	scopeLocation
	// scopeRedirect denies only creating a symlink, or moving a directory, to the path or an ancestor.
	scopeRedirect
)

// reference is a path that a configuration file, a symlink or the list of protected names refers to.
type reference struct {
	// path is case-folded, and has no symlink before its last component.
	path, reason string
	scope        scope
	// original is set for the hooks of a linked worktree: the same directory in the main worktree.
	// Its files may be copied to path, since git worktree add checks them out.
	original string
}

// collector gathers the references of one repository, of the user's global git configuration, or of the protected names.
type collector struct {
	guard *Guard
	// base is the directory that hooks run in.
	base       string
	references []reference
	// relativeHooksPaths are the values of core.hooksPath that start from base.
	relativeHooksPaths []string
	isGitDirectory     bool
	// mainWorktree is set if base is a linked worktree.
	mainWorktree string
	// gitFileTargets are the paths that base's .git file resolves through.
	gitFileTargets []reference
	// worktree is the value of core.worktree.
	worktree string
	// isPinned means that moving base would change what a reference resolves to.
	isPinned bool

	visitedConfigs map[string]bool
	// err is a failure, such as EMFILE, after which references is incomplete.
	err error
}

func (g *Guard) newCollector(base string) *collector {
	return &collector{guard: g, base: base, visitedConfigs: map[string]bool{}}
}

// loadRepository collects the references of directory, if it is the top of a worktree or a git directory.
func (g *Guard) loadRepository(directory string) (*collector, error) {
	c := g.newCollector(directory)
	layout := layoutProbe{directory: directory}
	c.isGitDirectory = layout.isGitDirectory()
	isWorktree := layout.has(dotGit)
	if !c.isGitDirectory && !isWorktree {
		return c, layout.err
	}
	if c.isGitDirectory {
		c.addGitDirectory(directory)
	}
	if isWorktree {
		c.addWorktree()
	}
	c.relativeHooksPaths = append(c.relativeHooksPaths, g.scan.global.relativeHooksPaths...)
	for _, hooksPath := range c.relativeHooksPaths {
		c.addHooksPath(hooksPath)
	}
	return c, errors.Join(layout.err, c.err)
}

func (c *collector) addWorktree() {
	link := filepath.Join(c.base, dotGit)
	info, err := os.Lstat(link)
	switch {
	case err != nil:
		c.recordError(err)
	case info.IsDir():
		c.addGitDirectory(link)
	case info.Mode().IsRegular():
		c.addGitFile(string(c.readFile(link)))
	default:
		c.addGitDirectory(paths.Resolve(link))
	}
}

// addGitFile adds the git directory that the content of base's .git file names, and returns its path without symlinks.
func (c *collector) addGitFile(content string) (gitDirectory string, isValid bool) {
	target, hasPrefix := strings.CutPrefix(strings.TrimRight(content, "\r\n"), "gitdir: ")
	if !hasPrefix || strings.ContainsAny(target, "\x00\n") {
		return "", false
	}
	trace := c.guard.newCollector(c.base)
	gitDirectory = trace.addUnredirectablePath(c.base, target, "a worktree's .git file names it")
	c.gitFileTargets = trace.references
	c.recordError(trace.err)
	if commonDirectory, isLinked := getCommonDirectory(gitDirectory); isLinked {
		c.addConfigAndHooks(commonDirectory)
		if filepath.Base(commonDirectory) == dotGit {
			c.mainWorktree = filepath.Dir(commonDirectory)
		}
	}
	c.addConfigAndHooks(gitDirectory)
	return gitDirectory, true
}

func getCommonDirectory(gitDirectory string) (string, bool) {
	parent := filepath.Dir(gitDirectory)
	return filepath.Dir(parent), filepath.Base(parent) == worktreesName
}

func (c *collector) addGitDirectory(gitDirectory string) {
	c.addConfigAndHooks(gitDirectory)
	if c.worktree != "" {
		c.addUnredirectablePath(gitDirectory, c.worktree, reasonWorktree)
	}
	c.addSubmodules(filepath.Join(gitDirectory, modulesName))
	linkedDirectories, err := os.ReadDir(filepath.Join(gitDirectory, worktreesName))
	c.recordError(err)
	for _, entry := range linkedDirectories {
		c.addSubmodules(filepath.Join(gitDirectory, worktreesName, entry.Name(), modulesName))
	}
}

// addSubmodules keeps each submodule's core.worktree from being redirected, which would make the user's next checkout
// write to another directory.
func (c *collector) addSubmodules(directory string) {
	entries, err := os.ReadDir(directory)
	c.recordError(err)
	if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == configName && !entry.IsDir() }) {
		submodule := c.guard.newCollector(c.base)
		submodule.addGitDirectory(directory)
		c.references = append(c.references, submodule.references...)
		c.isPinned = c.isPinned || submodule.isPinned
		c.recordError(submodule.err)
		entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return slices.Contains(submoduleDataNames, entry.Name()) })
	}
	for _, entry := range entries {
		if entry.IsDir() {
			c.addSubmodules(filepath.Join(directory, entry.Name()))
		}
	}
}

// addUnredirectablePath is addPath with scopeRedirect.
func (c *collector) addUnredirectablePath(directory, path, reason string) string {
	firstIndex := len(c.references)
	target := c.addPath(directory, path, reason)
	for i := firstIndex; i < len(c.references); i++ {
		c.references[i].scope = scopeRedirect
	}
	return target
}

// addConfigAndHooks adds what the configuration and hooks refer to. checkGitEntry protects those files themselves.
func (c *collector) addConfigAndHooks(gitDirectory string) {
	for _, name := range []string{configName, worktreeConfigName} {
		c.addConfig(c.addIfSymlink(gitDirectory, name, reasonConfig), gitDirectory)
	}
	c.addSymlinksBelow(c.addIfSymlink(gitDirectory, hooksName, reasonHook), reasonHook, 1)
}

// addConfig follows every include of the file at path, whatever its condition. A relative include starts from directory.
func (c *collector) addConfig(path, directory string) {
	if c.visitedConfigs[path] {
		return
	}
	c.visitedConfigs[path] = true
	entries, _ := gitconfig.Parse(c.readFile(path)) // git stops at the same error.
	for _, entry := range entries {
		value := paths.ExpandHome(entry.Value)
		switch {
		case value == "":
		case entry.Name == "path" && (entry.Section == "include" || entry.Section == "includeif"):
			parent, _ := filepath.Split(paths.JoinUncleaned(directory, value))
			c.addConfig(c.addPath(directory, value, reasonConfig), paths.Resolve(parent))
		case entry.Key() == "core.worktree":
			c.worktree = entry.Value
		case entry.Key() == "core.hookspath" && filepath.IsAbs(value):
			c.addHooksPath(value)
		case entry.Key() == "core.hookspath":
			c.relativeHooksPaths = append(c.relativeHooksPaths, value)
		}
	}
}

func (c *collector) addHooksPath(hooksPath string) {
	const reason = "it is at core.hooksPath, and " + reasonHook
	hooks := c.addPath(c.base, hooksPath, reason)
	if c.mainWorktree != "" && isWithin(hooks, c.base) && c.guard.writable.Contains(hooks) {
		c.references[len(c.references)-1].original = paths.Resolve(paths.JoinUncleaned(c.mainWorktree, hooksPath))
	}
	c.addSymlinksBelow(hooks, reason, 1)
	// Each hook that husky generates in .husky/_ runs the script of the same name in .husky.
	if strings.HasSuffix(hooks, "/.husky/_") && checkOnlySamples(hooks) != nil {
		c.addReference(filepath.Dir(hooks), reason)
	}
}

func (c *collector) addIfSymlink(directory, name, reason string) string {
	path := filepath.Join(directory, name)
	info, err := os.Lstat(path)
	c.recordError(err)
	if err != nil || info.Mode().Type() != fs.ModeSymlink {
		return path
	}
	return c.addPath(directory, name, reason)
}

func (c *collector) addSymlinksBelow(directory, reason string, depth int) {
	entries, err := os.ReadDir(directory)
	c.recordError(err)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			c.addPath(directory, entry.Name(), reason)
		} else if entry.IsDir() && depth < maxSymlinkSearchDepth {
			c.addSymlinksBelow(filepath.Join(directory, entry.Name()), reason, depth+1)
		}
	}
}

// addPath resolves path from directory as the kernel does, adds the result and each symlink on the way, and returns the result.
func (c *collector) addPath(directory, path, reason string) string {
	current := directory
	isAbsolute := filepath.IsAbs(path) || !isWithin(directory, c.base)
	if filepath.IsAbs(path) {
		current = "/"
	}
	remaining := strings.Split(path, "/")
	for symlinkCount := 0; len(remaining) > 0 && symlinkCount <= maxSymlinks; {
		if remaining[0] == ".." && c.guard.writable.Contains(current) {
			// As a symlink, current would have another parent.
			c.references = append(c.references, reference{path: foldCase(current), reason: reason, scope: scopeLocation})
		}
		next := filepath.Join(current, remaining[0])
		remaining = remaining[1:]
		if isAbsolute && c.guard.writable.Contains(next) || !isAbsolute && !isWithin(next, c.base) {
			c.isPinned = true
		}
		target, err := os.Readlink(next)
		if err != nil {
			c.recordError(err)
			current = next
			continue
		}
		c.addReference(next, reason)
		symlinkCount++
		if filepath.IsAbs(target) {
			current, isAbsolute = "/", true
		}
		remaining = slices.Concat(strings.Split(target, "/"), remaining)
	}
	c.addReference(current, reason)
	return current
}

func (c *collector) addReference(path, reason string) {
	if c.guard.writable.Contains(path) {
		c.references = append(c.references, reference{path: foldCase(path), reason: reason})
	}
}

func (c *collector) readFile(path string) []byte {
	content, _, err := readRegularFile(path)
	c.recordError(err)
	return content
}

// recordError ignores what would also keep git from reading the path. Commands cannot cause EACCES: see RevokeRead.
func (c *collector) recordError(err error) {
	isUnreadable := isAbsent(err) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ELOOP)
	if err != nil && !isUnreadable && !errors.Is(err, syscall.EINVAL) {
		c.err = err
	}
}
