// Package gitconfig parses git's configuration files without running git.
//
// Write protection decides from these entries what git will do, so the parser
// accepts no file that it could read differently from git.
package gitconfig

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/azshelter/azshelter/internal/paths"
)

// Entry is one setting.
type Entry struct {
	// Section and Name are in lower case. Subsection is empty if there is none.
	Section, Subsection, Name string
	// Value is "true" for a name without "=".
	Value string
}

// Key returns the entry's name as git prints it.
func (e Entry) Key() string {
	if e.Subsection == "" {
		return e.Section + "." + e.Name
	}
	return e.Section + "." + e.Subsection + "." + e.Name
}

// UserDirectory returns the directory of the user's config and ignore files.
func UserDirectory() string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), paths.ExpandHome("~/.config")), "git")
}

// ListGlobalFiles returns the absolute paths of the user's configuration files, in the order that git reads them.
func ListGlobalFiles() []string {
	files := []string{filepath.Join(UserDirectory(), "config"), paths.ExpandHome("~/.gitconfig")}
	if override := os.Getenv("GIT_CONFIG_GLOBAL"); override != "" {
		files = []string{override}
	}
	for i, file := range files {
		files[i], _ = filepath.Abs(file)
	}
	return files
}

// Parse returns the entries of a file. After a syntax error it also returns the entries that precede the error.
func Parse(content []byte) ([]Entry, error) {
	content = bytes.TrimPrefix(content, []byte("\uFEFF"))
	// git ends a key or a value at a zero byte. Without the byte and what follows, the last line is incomplete.
	text, _, hasZeroByte := strings.Cut(string(content), "\x00")
	p := parser{text: strings.ReplaceAll(text, "\r\n", "\n")}
	if !p.parseFile() || hasZeroByte {
		line := 1 + strings.Count(p.text[:max(0, min(p.offset-1, len(p.text)))], "\n")
		return p.entries, fmt.Errorf("syntax error in line %d", line)
	}
	return p.entries, nil
}
