package programs

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/paths"
)

// versionFileNames maps a version manager to the file in which a project selects its version.
var versionFileNames = map[string]string{"pyenv": ".python-version", "rbenv": ".ruby-version", "nodenv": ".node-version"}

// versionManagers lists the managers whose root directory contains programs and no secrets.
var versionManagers = []string{"asdf", "goenv", "jenv", "mise", "nodenv", "phpenv", "plenv", "pyenv", "rbenv"}

// detectVersionManager returns the version manager whose shims are in directory, or "".
func detectVersionManager(directory string) string {
	root, name := filepath.Split(filepath.Clean(directory))
	manager := strings.TrimPrefix(filepath.Base(root), ".")
	if name == "shims" && slices.Contains(versionManagers, manager) {
		return manager
	}
	return ""
}

// resolveShims replaces each shims directory in s with the bin directories of the versions that its manager selects
// in directory. A shim is a bash script that runs a dozen other programs, which whitelisting python3 must not allow.
func (s SearchPath) resolveShims(directory string) (resolved SearchPath) {
	for _, entry := range s {
		manager := detectVersionManager(entry)
		if versionFileNames[manager] == "" {
			resolved = append(resolved, entry)
			continue
		}
		root := filepath.Dir(filepath.Clean(entry))
		for _, version := range readSelectedVersions(manager, root, directory) {
			resolved = append(resolved, findBinDirectories(root, version)...)
		}
	}
	return resolved
}

// findBinDirectories returns the bin directories of the installations under root that match version: the exact
// match first and then, for "3.12", each 3.12.x from newest to oldest.
func findBinDirectories(root, version string) (directories []string) {
	exactMatch := filepath.Join(root, "versions", filepath.Base(version))
	prefixMatches, _ := filepath.Glob(exactMatch + ".*")
	slices.SortFunc(prefixMatches, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(b, a)) })
	for _, installation := range slices.Concat([]string{exactMatch}, prefixMatches) {
		// Commands can read the resulting PATH, and can make the version file a symlink to any file. Without this
		// check, PATH would disclose that file's content.
		if hasEntry(installation, "bin") {
			directories = append(directories, filepath.Join(installation, "bin"))
		}
	}
	return directories
}

// readSelectedVersions reads the first non-empty source among MANAGER_VERSION, the closest version file of
// directory, and the global version file in root.
func readSelectedVersions(manager, root, directory string) []string {
	selection := os.Getenv(strings.ToUpper(manager) + "_VERSION")
	for _, file := range []string{findInAncestors(versionFileNames[manager], directory), filepath.Join(root, "version")} {
		if selection == "" {
			selection = string(readHeader(file))
		}
	}
	return strings.Fields(strings.NewReplacer(":", " ", "..", "").Replace(selection))
}

// findVersionFiles returns the version files outside writable that the shims in s read when they start in directory.
func (s SearchPath) findVersionFiles(directory string, writable paths.Set) (files paths.Set) {
	for _, entry := range s {
		name := versionFileNames[detectVersionManager(entry)]
		if name == "" {
			continue
		}
		file := findInAncestors(name, directory)
		// Symlinks are excluded, because a cloned repository could point one at any file.
		info, err := os.Lstat(file)
		if err == nil && info.Mode().IsRegular() && !writable.CanRedirect(file) {
			files = append(files, file)
		}
	}
	return files
}
