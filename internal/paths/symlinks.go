package paths

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// maxSymlinkCount is Linux's limit on the symlinks in one path resolution.
const maxSymlinkCount = 40

// ListSymlinkChain returns path, followed by each target while the last component is a symlink.
// The directory part of each result is resolved.
func ListSymlinkChain(path string) (chain []string) {
	for range maxSymlinkCount {
		directory, name := filepath.Split(path)
		path = filepath.Join(Resolve(directory), name)
		chain = append(chain, path)
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		path = JoinUncleaned(filepath.Dir(path), target)
	}
	return chain
}

// ResolveDangling is [Resolve], but also follows symlinks whose targets do not exist.
func ResolveDangling(path string) (string, error) {
	for range maxSymlinkCount {
		// The first pass can drop a ".." after a missing name, and so uncover more symlinks.
		path = Resolve(Resolve(path))
		existing := path
		missing := ""
		for !exists(existing) && existing != filepath.Dir(existing) {
			missing = filepath.Join(filepath.Base(existing), missing)
			existing = filepath.Dir(existing)
		}
		target, err := os.Readlink(existing)
		if err != nil {
			return path, nil
		}
		path = JoinUncleaned(JoinUncleaned(filepath.Dir(existing), target), missing)
	}
	return "", syscall.ELOOP
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// CanRedirect reports whether a write within the set could change what path resolves to: the set contains the file,
// or a symlink or directory that the resolution passes through.
func (s Set) CanRedirect(path string) bool {
	resolved := getVolumeRoot(path)
	remaining := splitComponents(path)
	symlinkCount := 0
	for len(remaining) > 0 && symlinkCount <= maxSymlinkCount {
		next := filepath.Join(resolved, remaining[0])
		remaining = remaining[1:]
		if s.Contains(next) {
			return true
		}
		target, err := os.Readlink(next)
		if err != nil {
			resolved = next
			continue
		}
		symlinkCount++
		if filepath.IsAbs(target) {
			resolved = getVolumeRoot(target)
		}
		remaining = slices.Concat(splitComponents(target), remaining)
	}
	return false
}

func getVolumeRoot(path string) string {
	return filepath.VolumeName(path) + string(filepath.Separator)
}

func splitComponents(path string) []string {
	return strings.Split(filepath.ToSlash(path[len(filepath.VolumeName(path)):]), "/")
}
