// Package paths resolves symlinks, and tests whether a path is within a set of directories.
package paths

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Set is a list of clean, absolute paths. Each includes its descendants.
type Set []string

// FindRoot returns the first element of s that is path or one of its ancestors.
func (s Set) FindRoot(path string) (string, bool) {
	for _, root := range s {
		rest, found := strings.CutPrefix(path, root)
		if found && (rest == "" || os.IsPathSeparator(rest[0]) || os.IsPathSeparator(root[len(root)-1])) {
			return root, true
		}
	}
	return "", false
}

// Contains reports whether path is an element of s or a descendant of one.
func (s Set) Contains(path string) bool {
	_, found := s.FindRoot(path)
	return found
}

// RemoveNested returns s sorted, without duplicates and without descendants of other elements.
func (s Set) RemoveNested() Set {
	var outermost Set
	for _, path := range slices.Sorted(slices.Values(s)) {
		if !outermost.Contains(path) {
			outermost = append(outermost, path)
		}
	}
	return outermost
}

// JoinUncleaned makes path absolute, as for a process whose working directory is directory. Unlike filepath.Join
// it keeps "..", whose meaning depends on the symlinks before it.
func JoinUncleaned(directory, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return directory + string(filepath.Separator) + path
}

// Resolve resolves the symlinks in the longest existing prefix of path, which must be absolute.
func Resolve(path string) string {
	missing := ""
	for {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return filepath.Join(resolved, missing)
		}
		parent, name := filepath.Split(strings.TrimRight(filepath.ToSlash(path), "/"))
		if name == "" || parent == "" {
			return filepath.Join(path, missing)
		}
		path = parent
		missing = filepath.Join(name, missing)
	}
}
