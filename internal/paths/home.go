package paths

import (
	"os"
	"os/user"
	"path/filepath"
	"strings"
)

// ContainsHomeDir reports whether directory is the root, the user's home directory or one of its ancestors.
func ContainsHomeDir(directory string) bool {
	contains := func(home string) bool { return home != "" && Set{directory}.Contains(Resolve(home)) }
	envHome, _ := os.UserHomeDir()
	account, err := user.Current()
	return filepath.Dir(directory) == directory || contains(envHome) || err == nil && contains(account.HomeDir)
}

// ExpandHome replaces a leading ~ in path with the user's home directory, as a shell does.
func ExpandHome(path string) string {
	rest, hasTilde := strings.CutPrefix(path, "~")
	if !hasTilde || rest != "" && !os.IsPathSeparator(rest[0]) {
		return path
	}
	if home, err := os.UserHomeDir(); err == nil {
		return home + rest
	}
	// Some MCP clients start a server without HOME.
	if account, err := user.Current(); err == nil {
		return account.HomeDir + rest
	}
	return path
}
