package protect

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// AuthorizeMove returns nil if the caller may rename source to target, or give
// the file source the hard link target. If [NeedsValidation] holds for the
// error, [Guard.InstallCopy] can do that instead.
func (g *Guard) AuthorizeMove(source, target string) error {
	if g == nil {
		return nil
	}
	info, err := os.Lstat(source)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return g.authorizeDirectoryMove(source, target)
	}
	if err := g.AuthorizeLinkSource(source); err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		return g.Authorize(WriteFile, target)
	}
	return g.Authorize(MakeNode, target)
}

// AuthorizeLinkSource returns nil if the file at path may get another name, through which it could be written.
func (g *Guard) AuthorizeLinkSource(path string) error {
	return g.Check(MoveAway, path)
}

func (g *Guard) authorizeDirectoryMove(source, target string) error {
	defer clear(g.cache)
	// Like a symlink, a moved directory changes what every path below it means.
	for path, operation := range map[string]Operation{source: MoveAway, target: MakeNode} {
		if err := g.checkReferences(operation, path); err != nil {
			return err
		}
		if g.protectsGit && foldCase(filepath.Base(path)) != dotGit {
			if err := checkGitEntry(operation, path); err != nil {
				return err
			}
		}
	}
	if !g.protectsGit {
		return nil
	}
	if err := g.checkMovable(source); err != nil {
		return err
	}
	for _, directory := range slices.Clone(g.scan.repositories) {
		if isWithin(directory, source) {
			if err := g.validateMovedWorktree(directory, target+directory[len(source):]); err != nil {
				return err
			}
		}
	}
	if foldCase(filepath.Base(target)) == dotGit {
		if err := g.adoptGitDirectory(source, target); err != nil {
			return err
		}
	}
	return g.prepareEntry(target)
}

// validateMovedWorktree denies a move after which a relative path in a .git file would lead out of the workspace.
func (g *Guard) validateMovedWorktree(oldPath, newPath string) error {
	content, _, err := readRegularFile(filepath.Join(oldPath, dotGit))
	if err != nil || len(content) == 0 {
		return nil // It has no .git file.
	}
	g.addWorktree(newPath)
	target, isValid := g.newCollector(newPath).addGitFile(string(content))
	if isValid && !g.writable.Contains(target) {
		return &DeniedError{Path: oldPath, Reason: reasonPinned}
	}
	return nil
}

// checkMovable denies moving a directory if a relative path in its git files would then name something else.
func (g *Guard) checkMovable(directory string) error {
	isLinked, err := hasLinkedGitDirectory(directory)
	if err != nil {
		return err
	}
	if isLinked {
		return &DeniedError{Path: directory, Reason: "a worktree's git directory finds its repository by a relative path"}
	}
	found, err := g.loadRepository(directory)
	if err != nil {
		return err
	}
	if found.isPinned || found.isGitDirectory && len(found.relativeHooksPaths) > 0 {
		return &DeniedError{Path: directory, Reason: reasonPinned}
	}
	return nil
}

// hasLinkedGitDirectory reports whether directory is the git directory of a linked worktree, or the parent of one.
func hasLinkedGitDirectory(directory string) (bool, error) {
	candidates := []string{directory}
	if foldCase(filepath.Base(directory)) == worktreesName {
		entries, err := os.ReadDir(directory)
		if err != nil {
			return false, err
		}
		for _, entry := range entries {
			if entry.Type() == fs.ModeDir {
				candidates = append(candidates, filepath.Join(directory, entry.Name()))
			}
		}
	}
	for _, candidate := range candidates {
		layout := layoutProbe{directory: candidate}
		isLinked := layout.has(commonDirName) && layout.isGitDirectory()
		if isLinked || layout.err != nil {
			return isLinked, layout.err
		}
	}
	return false, nil
}
