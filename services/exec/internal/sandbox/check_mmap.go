//go:build linux && (amd64 || arm64)

package sandbox

import (
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/procfs"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/seccomp"
)

// checkMmap allows PROT_EXEC for a file only if it is a granted program or a read-only library. Landlock checks only
// execve, and the dynamic loader will map and run any file that it can read.
func checkMmap(r *syscallRequest) error {
	path, err := procfs.ReadLink(unix.AT_FDCWD, r.FDPath(r.IntArg(4)))
	if err != nil {
		return unix.EBADF
	}
	isLibrary := r.rules.Libraries.Contains(path) && isLibraryName(filepath.Base(path)) && !r.rules.Write.Contains(path)
	if isLibrary || r.rules.Execute.Contains(path) {
		return seccomp.ErrContinue
	}
	return r.deny(process.LoadCode, path, unix.EACCES)
}

// isLibraryName distinguishes libraries from programs in the same directories. ELF headers cannot, because the C
// library is also executable.
func isLibraryName(name string) bool {
	return strings.HasSuffix(name, ".so") || strings.Contains(name, ".so.") || strings.HasSuffix(name, ".node")
}
