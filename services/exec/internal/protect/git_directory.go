package protect

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	dotGit             = ".git"
	headName           = "HEAD"
	hooksName          = "hooks"
	modulesName        = "modules"
	worktreesName      = "worktrees"
	commonDirName      = "commondir"
	configName         = "config"
	worktreeConfigName = "config.worktree"

	reasonHook = "git runs hooks outside the sandbox"
)

var (
	// layoutNames are the entries that decide whether git accepts a directory as a git directory, in lower case.
	layoutNames = []string{"head", "objects", "refs", commonDirName, worktreesName}
	// submoduleDataNames are the directories of a submodule's git directory that the search for nested ones skips.
	submoduleDataNames = []string{"objects", "refs", "logs", modulesName, worktreesName}
	// validatedNames are the files of a git directory whose content must be validated.
	validatedNames = []string{configName, worktreeConfigName, commonDirName}
)

func isGitEntryName(foldedName string) bool {
	return foldedName == dotGit || slices.Contains(layoutNames, foldedName) || slices.Contains(validatedNames, foldedName)
}

// layoutProbe looks up the entries of a directory. After a failed lookup err is set, and the result must not be used.
type layoutProbe struct {
	directory string
	// newEntry, in lower case, counts as present.
	newEntry string
	err      error
}

func (p *layoutProbe) has(name string) bool {
	if strings.EqualFold(name, p.newEntry) {
		return true
	}
	_, err := os.Lstat(filepath.Join(p.directory, name))
	if err != nil && !isAbsent(err) {
		p.err = err
	}
	return err == nil
}

// isGitDirectory is true for every directory whose configuration git could
// read: also a bare repository, and a common directory, which needs no HEAD.
func (p *layoutProbe) isGitDirectory() bool {
	if foldCase(filepath.Base(p.directory)) == dotGit {
		return true
	}
	if p.has(commonDirName) && p.has(headName) {
		return true
	}
	return p.has("objects") && p.has("refs") && (p.has(headName) || p.has(worktreesName))
}

// checkGitEntry applies the rules for a .git entry, and for the hooks and validated files of a git directory.
func checkGitEntry(operation Operation, path string) error {
	if operation == Remove {
		return nil
	}
	if err := checkHooks(operation, path); err != nil {
		return err
	}
	if (operation == MoveAway || operation == RevokeRead) && isSubmodulesDirectory(path) {
		return &DeniedError{Path: path, Reason: reasonPinned}
	}
	name := foldCase(filepath.Base(path))
	isValidated := name == dotGit && operation != MakeDirectory
	if slices.Contains(validatedNames, name) {
		layout := layoutProbe{directory: filepath.Dir(path), newEntry: name}
		isValidated = layout.isGitDirectory()
		if layout.err != nil {
			return layout.err
		}
	}
	if operation == RevokeRead && !isValidated {
		layout := layoutProbe{directory: path}
		isValidated = layout.isGitDirectory()
	}
	if !isValidated || operation == ChangeMetadata {
		return nil
	}
	return &DeniedError{
		Path:            path,
		Reason:          "it configures git outside the sandbox, so change it with git config or git worktree",
		NeedsValidation: operation == WriteFile,
	}
}

// isSubmodulesDirectory reports whether path is a directory at or below the modules directory of a .git directory.
func isSubmodulesDirectory(path string) bool {
	_, belowGit, _ := strings.Cut(foldCase(path)+"/", "/"+dotGit+"/")
	if !strings.Contains("/"+belowGit, "/"+modulesName+"/") {
		return false
	}
	info, err := os.Lstat(path)
	return err != nil || info.IsDir()
}

// checkHooks allows only the hooks directory itself and the inactive samples that git init copies.
func checkHooks(operation Operation, path string) error {
	for hooks := path; hooks != filepath.Dir(hooks); hooks = filepath.Dir(hooks) {
		if foldCase(filepath.Base(hooks)) != hooksName {
			continue
		}
		isInactive := hooks == path && (operation == MakeDirectory || operation == ChangeMetadata) ||
			hooks == filepath.Dir(path) && operation != MakeNode && isSample(filepath.Base(path))
		if isInactive {
			continue
		}
		layout := layoutProbe{directory: filepath.Dir(hooks)}
		if layout.isGitDirectory() {
			return &DeniedError{Path: path, Reason: reasonHook}
		}
		if layout.err != nil {
			return layout.err
		}
	}
	return nil
}

// isSample also matches the temporary name under which rsync writes a sample.
func isSample(name string) bool { return strings.Contains(name, ".sample") }

// prepareEntry runs before path is created. If the new entry makes its parent
// a worktree or a git directory, what commands prepared there must be safe.
func (g *Guard) prepareEntry(path string) error {
	directory := filepath.Dir(path)
	name := foldCase(filepath.Base(path))
	if !g.protectsGit || !isGitEntryName(name) {
		return nil
	}
	defer clear(g.cache)
	if name == dotGit {
		return g.checkNoHooksAt(directory, g.scan.global.relativeHooksPaths)
	}
	layout := layoutProbe{directory: directory, newEntry: name}
	if !layout.isGitDirectory() {
		return layout.err
	}
	return g.adoptGitDirectory(directory, directory)
}

// adoptGitDirectory validates a directory that is about to become a git
// directory at newPath. Commands could write its files until now and may still
// hold them open, so each is replaced with a copy.
func (g *Guard) adoptGitDirectory(directory, newPath string) error {
	layout := layoutProbe{directory: directory}
	if layout.isGitDirectory() || layout.err != nil {
		return layout.err
	}
	if err := checkOnlySamples(filepath.Join(directory, hooksName)); err != nil {
		return err
	}
	if err := g.checkNoHooksAt(directory, g.scan.global.relativeHooksPaths); err != nil {
		return err
	}
	for _, name := range validatedNames {
		path := filepath.Join(directory, name)
		content, mode, err := readRegularFile(path)
		if isAbsent(err) {
			continue
		}
		if err == nil {
			err = g.validate(filepath.Join(newPath, name), nil, content)
		}
		if err == nil {
			err = replaceFile(path, content, mode)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkNoHooksAt denies making directory a repository if commands may have prepared hooks at one of hooksPaths.
func (g *Guard) checkNoHooksAt(directory string, hooksPaths []string) error {
	collector := g.newCollector(directory)
	for _, hooksPath := range hooksPaths {
		target := collector.addPath(directory, hooksPath, reasonHook)
		if !g.writable.Contains(target) {
			continue
		}
		if err := checkOnlySamples(target); err != nil {
			return err
		}
	}
	return collector.err
}

func checkOnlySamples(hooks string) error {
	info, err := os.Lstat(hooks)
	if isAbsent(err) {
		return nil
	} else if err != nil {
		return err
	}
	denied := &DeniedError{Path: hooks, Reason: "it would become a repository's hooks, and " + reasonHook}
	if !info.IsDir() {
		return denied
	}
	entries, err := os.ReadDir(hooks)
	if slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return !isSample(entry.Name()) || !entry.Type().IsRegular() }) {
		return denied
	}
	return err
}
