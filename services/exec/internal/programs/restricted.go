package programs

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/azshelter/azshelter/internal/paths"
)

// isolateRestrictedPrograms sets restrictedFiles for each program with argument rules, and AliasOf for each
// unrestricted program that resolves to one of those files.
func (c *Catalog) isolateRestrictedPrograms(writable paths.Set) {
	for name, program := range c.Programs {
		// Isolating a writable program is pointless, because commands can give it any content.
		if !program.HasArgumentRules || program.Path == "" || writable.Contains(paths.Resolve(program.Path)) {
			continue
		}
		program.restrictedFiles = findSiblingHardLinks(paths.Resolve(program.Path))
		for _, path := range program.Dependencies.Execute {
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				program.restrictedFiles = append(program.restrictedFiles, path) // For example, libexec/git-core.
			}
		}
		for _, other := range c.Programs {
			if !other.HasArgumentRules && other.Path != "" && program.restrictedFiles.Contains(paths.Resolve(other.Path)) {
				other.AliasOf = name
			}
		}
	}
}

// findSiblingHardLinks returns path and its hard links in the same directory. A Landlock rule applies to an inode,
// so granting any of these names would grant path.
func findSiblingHardLinks(path string) paths.Set {
	links := paths.Set{path}
	directory := filepath.Dir(path)
	pathInfo, _ := os.Lstat(path)
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && os.SameFile(pathInfo, info) {
			links = append(links, filepath.Join(directory, entry.Name()))
		}
	}
	return links
}

// ListDeniedPaths returns the files of every restricted program other than except, which may be nil. A stage must
// not even read them, or it could execute a copy.
func (c *Catalog) ListDeniedPaths(except *Program) paths.Set {
	var denied paths.Set
	for _, program := range c.Programs {
		denied = append(denied, program.restrictedFiles...)
	}
	if except != nil {
		denied = slices.DeleteFunc(denied, except.restrictedFiles.Contains)
	}
	return denied.RemoveNested()
}
