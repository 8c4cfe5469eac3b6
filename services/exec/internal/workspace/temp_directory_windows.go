package workspace

import (
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

// tryLock takes an exclusive lock, which lasts until file is closed.
func tryLock(file *os.File) bool {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	return windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 1, 0, &windows.Overlapped{}) == nil
}

// isOwnedByCurrentUser is always true: each user has a separate temporary directory.
func isOwnedByCurrentUser(fs.DirEntry) bool { return true }
