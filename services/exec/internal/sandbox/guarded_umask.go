//go:build linux && (amd64 || arm64)

package sandbox

import (
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/sandbox/procfs"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/seccomp"
)

const maxCachedUmaskCount = 4096

// The service never changes its umask, and commands inherit it.
var getServiceUmask = sync.OnceValue(func() uint32 { return readUmask(os.Getpid()) })

// umaskCache stores umasks by thread ID, because reading one from /proc costs as
// much as creating a file. It is nil until a process of the call sets its umask.
type umaskCache map[uint32]uint32

func handleUmask(r *syscallRequest) error {
	// Other threads may share the target's umask.
	r.group.umasks = umaskCache{r.ThreadID: uint32(r.Args[0]) & 0o777}
	return seccomp.ErrContinue
}

// applyUmask returns the permission bits of mode, without the set-ID bits and the target's umask.
func (r *syscallRequest) applyUmask(mode uint32) uint32 {
	mode &^= unix.S_IFMT | setIDBits
	cache := r.group.umasks
	if cache == nil {
		return mode &^ getServiceUmask()
	}
	umask, isCached := cache[r.ThreadID]
	if !isCached {
		if len(cache) == maxCachedUmaskCount {
			clear(cache)
		}
		umask = readUmask(int(r.ThreadID))
		cache[r.ThreadID] = umask
	}
	return mode &^ umask
}

// readUmask returns the umask of pid. If that cannot be read it returns 0o077, which keeps new files private.
func readUmask(pid int) uint32 {
	umask, err := strconv.ParseUint(procfs.ReadFileOrEmpty(pid, "status").Field("Umask"), 8, 32)
	if err != nil {
		return 0o077
	}
	return uint32(umask)
}
