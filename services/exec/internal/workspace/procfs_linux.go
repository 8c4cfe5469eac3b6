package workspace

import (
	"os"

	"golang.org/x/sys/unix"
)

// isProcfs reports whether file is in /proc, where the service would read its own environment for the caller.
func isProcfs(file *os.File) bool {
	var stat unix.Statfs_t
	return unix.Fstatfs(int(file.Fd()), &stat) != nil || stat.Type == unix.PROC_SUPER_MAGIC
}
