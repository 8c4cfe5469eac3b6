package programs

import (
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/paths"
)

// SearchPath is the list of directories in a PATH environment variable.
type SearchPath []string

// ServiceSearchPath returns the service's PATH without relative entries, which would let a request's working
// directory select the program.
func ServiceSearchPath() SearchPath {
	entries := filepath.SplitList(os.Getenv("PATH"))
	return slices.DeleteFunc(entries, func(entry string) bool { return !filepath.IsAbs(entry) })
}

// String returns s as a value for PATH.
func (s SearchPath) String() string { return strings.Join(s, string(filepath.ListSeparator)) }

// IsPath reports whether name has a directory part, so that it is not looked up in PATH.
func IsPath(name string) bool { return filepath.Base(name) != name }

// Find returns the executable that name resolves to for a process whose working directory is directory.
func (s SearchPath) Find(name, directory string) (path string, isFound bool) {
	if IsPath(name) {
		s = SearchPath{directory}
	}
	for _, entry := range s {
		candidate := paths.JoinUncleaned(strings.TrimSuffix(entry, "/"), name)
		if path, err := exec.LookPath(candidate); err == nil {
			return path, true
		}
	}
	return "", false
}

// findInAncestors returns the path of name in directory or in the closest ancestor that has it, or "".
func findInAncestors(name, directory string) string {
	for ancestor := range Ancestors(directory) {
		if hasEntry(ancestor, name) {
			return filepath.Join(ancestor, name)
		}
	}
	return ""
}

// Ancestors yields directory and then each parent directory, up to the root.
func Ancestors(directory string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(directory) && directory != filepath.Dir(directory) {
			directory = filepath.Dir(directory)
		}
	}
}
