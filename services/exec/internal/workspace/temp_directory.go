package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/paths"
)

const (
	serverDirectoryPrefix = "azshelter-"
	callDirectoryPrefix   = "call-"
	// The lock is on a file because NFS and SMB do not share directory locks between hosts.
	lockFileName = "azshelter.lock"
)

// tempDirectory is a directory that its server keeps locked. The system releases
// the lock when the server exits, which is how a later server knows that the
// directory is stale, even from another PID namespace or host.
type tempDirectory struct {
	path     string
	lockFile *os.File
}

func createTempDirectory(parent, prefix string) (*tempDirectory, error) {
	path, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return nil, err
	}
	lockFile, err := os.OpenFile(filepath.Join(path, lockFileName), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	// Only a non-empty lock file marks a directory for cleanup. So none is deleted
	// before it is locked, or on a file system that does not support locks.
	if tryLock(lockFile) {
		_ = lockFile.Truncate(1)
	}
	return &tempDirectory{path, lockFile}, nil
}

// remove deletes the lock file last, so that the next start resumes an interrupted removal.
func (d *tempDirectory) remove() error {
	var err error
	entries, _ := os.ReadDir(d.path)
	for _, entry := range entries {
		if entry.Name() != lockFileName {
			err = errors.Join(err, removeAll(filepath.Join(d.path, entry.Name())))
		}
	}
	d.lockFile.Close() // Windows and NFS cannot delete an open file.
	if err != nil {
		return err
	}
	return removeAll(d.path)
}

// RemoveStaleServerDirectories deletes the temporary directories of this user's
// servers that were killed. It skips any that contains one of workspaces, which an
// operator may have configured to recover its files.
func RemoveStaleServerDirectories(workspaces []string) error {
	inUse := ResolveOptionalPaths(workspaces)
	err := removeStaleDirectories(os.TempDir(), serverDirectoryPrefix, inUse)
	cache, cacheErr := getCacheDirectory()
	if cacheErr != nil {
		return err
	}
	return errors.Join(err, removeStaleDirectories(cache, serverDirectoryPrefix, inUse))
}

func removeStaleDirectories(parent, prefix string, inUse paths.Set) (err error) {
	// A parent that is missing or cannot be listed is not an error: it may never have been used.
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) || !entry.IsDir() {
			continue
		}
		path := filepath.Join(parent, entry.Name())
		// TMPDIR is shared with other users. A caller's directory is not, and its volume may map owners.
		if prefix == serverDirectoryPrefix && !isOwnedByCurrentUser(entry) {
			continue
		}
		if slices.ContainsFunc(inUse, paths.Set{paths.Resolve(path)}.Contains) {
			continue
		}
		directory, isStale := lockIfStale(path)
		if isStale {
			err = errors.Join(err, directory.remove())
		}
	}
	return err
}

func lockIfStale(path string) (_ *tempDirectory, isStale bool) {
	lockPath := filepath.Join(path, lockFileName)
	info, err := os.Lstat(lockPath)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, false
	}
	lockFile, err := os.OpenFile(lockPath, os.O_RDWR, 0)
	if err != nil {
		return nil, false
	}
	if !tryLock(lockFile) {
		lockFile.Close()
		return nil, false
	}
	return &tempDirectory{path, lockFile}, true
}
