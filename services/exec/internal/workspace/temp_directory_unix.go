//go:build unix

package workspace

import (
	"io/fs"
	"os"
	"syscall"
)

// tryLock takes an exclusive lock, which lasts until file is closed.
func tryLock(file *os.File) bool {
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
}

func isOwnedByCurrentUser(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
