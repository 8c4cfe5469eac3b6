package protect

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/gitconfig"
)

// allowedNames lists, by section, the settings that neither run a program nor
// include a file, whatever their value. ".*" stands for any subsection.
var allowedNames = map[string]string{
	"author":    "email name",
	"branch":    "autosetupmerge autosetuprebase sort",
	"branch.*":  "description gh-merge-base merge rebase vscode-merge-base",
	"commit":    "cleanup gpgsign verbose",
	"committer": "email name",
	"core": "abbrev autocrlf commentchar commitgraph compression eol filemode ignorecase logallrefupdates longpaths " +
		"multipackindex precomposeunicode preloadindex quotepath repositoryformatversion safecrlf sharedrepository " +
		"sparsecheckout sparsecheckoutcone symlinks untrackedcache whitespace",
	"diff":        "algorithm colormoved context mnemonicprefix noprefix renamelimit renames",
	"extensions":  "objectformat partialclone preciousobjects refstorage relativeworktrees worktreeconfig",
	"fetch":       "prune prunetags",
	"gc":          "auto autodetach",
	"index":       "sparse version",
	"init":        "defaultbranch",
	"lfs":         "repositoryformatversion",
	"log":         "date decorate follow",
	"maintenance": "auto autodetach",
	"merge":       "conflictstyle ff renamelimit",
	"pull":        "ff rebase",
	"push":        "autosetupremote default followtags",
	"rebase":      "autosquash autostash updaterefs",
	"receive":     "denycurrentbranch denydeletes denynonfastforwards",
	"remote.*": "fetch followremotehead gh-resolved mirror partialclonefilter promisor prune prunetags push " +
		"skipdefaultupdate skipfetchall tagopt",
	"rerere":      "autoupdate enabled",
	"status":      "branch short showuntrackedfiles",
	"submodule":   "active recurse",
	"submodule.*": "active branch ignore shallow",
	"tag":         "gpgsign sort",
	"user":        "email name useconfigonly",
}

// urlKeys hold a URL or the name of a remote.
var urlKeys = []string{
	"branch.*.pushremote", "branch.*.remote", "remote.*.pushurl", "remote.*.url", "remote.pushdefault", "submodule.*.url",
}

// For any other scheme, and for "NAME::ADDRESS", git runs git-remote-NAME.
var builtinSchemes = []string{"file", "git", "git+ssh", "http", "https", "ssh", "ssh+git"}

// validateConfig returns an error unless content differs from oldContent only in allowed settings.
func (g *Guard) validateConfig(gitDirectory string, oldContent, content []byte) error {
	entries, err := gitconfig.Parse(content)
	if err != nil {
		return err
	}
	oldEntries, _ := gitconfig.Parse(oldContent) // git rejects an invalid file, so its other entries have no effect.
	oldOrdered, oldRenamable := g.listRestricted(gitDirectory, oldEntries)
	ordered, renamable := g.listRestricted(gitDirectory, entries)

	// Renaming or deleting a branch or a remote moves or drops its whole section.
	existing := map[[2]string]bool{}
	for _, entry := range oldRenamable {
		existing[[2]string{getKeyPattern(entry), entry.Value}] = true
	}
	for _, entry := range renamable {
		if !existing[[2]string{getKeyPattern(entry), entry.Value}] {
			return newKeyError(entry)
		}
	}
	// The order matters, since the last value of a key wins.
	for i, entry := range ordered {
		if i < len(oldOrdered) && entry == oldOrdered[i] {
			continue
		}
		if len(oldOrdered) > len(ordered) {
			entry = oldOrdered[i]
		}
		return newKeyError(entry)
	}
	if len(oldOrdered) > len(ordered) {
		return newKeyError(oldOrdered[len(ordered)])
	}
	return nil
}

func newKeyError(entry gitconfig.Entry) error {
	return fmt.Errorf("the change to %.100q is not known to be safe, and git could run a program for it outside the sandbox; "+
		"use git -c for one command", entry.Key())
}

// listRestricted returns the entries that are not allowed. renamable are those of a named branch or remote.
func (g *Guard) listRestricted(gitDirectory string, entries []gitconfig.Entry) (ordered, renamable []gitconfig.Entry) {
	for _, entry := range entries {
		switch {
		case g.isAllowed(gitDirectory, entry):
		case entry.Key() == "core.worktree":
			renamable = append(renamable, entry) // git mv and git submodule deinit drop a value that is no longer valid.
		case entry.Subsection != "" && (entry.Section == "branch" || entry.Section == "remote"):
			renamable = append(renamable, entry)
		default:
			ordered = append(ordered, entry)
		}
	}
	return ordered, renamable
}

func (g *Guard) isAllowed(gitDirectory string, entry gitconfig.Entry) bool {
	key := getKeyPattern(entry)
	switch {
	case entry.Section == "color" || entry.Section == "advice":
		return true
	case slices.Contains(urlKeys, key):
		return isBuiltinURL(entry.Value)
	case key == "submodule.*.update":
		return slices.Contains([]string{"checkout", "merge", "none", "rebase"}, entry.Value)
	case key == "core.worktree":
		return g.isSubmoduleWorktree(gitDirectory, entry.Value)
	case key == "core.bare":
		return entry.Value == "false" || !g.hasRelativeHooksPath(gitDirectory)
	}
	section := strings.TrimSuffix(key, "."+entry.Name)
	return slices.Contains(strings.Fields(allowedNames[section]), entry.Name)
}

// isSubmoduleWorktree accepts the core.worktree that git submodule sets: a directory whose .git file names gitDirectory,
// where the superproject's references keep it from being redirected.
func (g *Guard) isSubmoduleWorktree(gitDirectory, value string) bool {
	if !isSubmodulesDirectory(gitDirectory) {
		return false
	}
	superproject, _, _ := strings.Cut(gitDirectory, "/"+dotGit+"/")
	worktree := paths.Resolve(paths.JoinUncleaned(gitDirectory, value))
	if !isWithin(worktree, superproject) && !slices.Contains(g.workspaces, filepath.Join(superproject, dotGit)) {
		return false
	}
	content, _, err := readRegularFile(filepath.Join(worktree, dotGit))
	target, _ := g.newCollector(worktree).addGitFile(string(content))
	return err == nil && target == gitDirectory
}

// hasRelativeHooksPath reports whether core.bare would change where hooks are found: without a worktree, git resolves
// core.hooksPath from the current directory.
func (g *Guard) hasRelativeHooksPath(gitDirectory string) bool {
	collector := g.newCollector(gitDirectory)
	if commonDirectory, isLinked := getCommonDirectory(gitDirectory); isLinked {
		collector.addConfigAndHooks(commonDirectory)
	}
	collector.addConfigAndHooks(gitDirectory)
	hasGlobal := filepath.Base(gitDirectory) == dotGit && len(g.scan.global.relativeHooksPaths) > 0
	return hasGlobal || collector.err != nil || len(collector.relativeHooksPaths) > 0
}

func getKeyPattern(entry gitconfig.Entry) string {
	if entry.Subsection != "" {
		entry.Subsection = "*"
	}
	return entry.Key()
}

func isBuiltinURL(url string) bool {
	scheme, rest, _ := strings.Cut(url, ":")
	if strings.HasPrefix(rest, "//") {
		return slices.Contains(builtinSchemes, scheme)
	}
	return !strings.HasPrefix(rest, ":") && !strings.HasPrefix(url, "-")
}
