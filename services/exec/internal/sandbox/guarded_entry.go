//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/protect"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/seccomp"
)

// When Rules.Guard is set, Landlock grants no write access and the supervisor emulates each modification. Returning
// seccomp.ErrContinue is therefore always safe: even if the target then changes its memory or a symlink, the kernel
// can only return an error.

func handleMkdirat(r *syscallRequest) error {
	return r.modifyEntry(protect.MakeDirectory, r.readPathArgs(0, 0), func(entry directoryEntry) error {
		return r.createWithUmask(entry, uint32(r.Args[2]), func(mode uint32) error {
			return unix.Mkdirat(entry.parent.fd, entry.name, mode)
		})
	})
}

func handleMknodat(r *syscallRequest) error {
	operation := protect.MakeNode
	fileType := uint32(r.Args[2]) & unix.S_IFMT
	switch fileType {
	case 0, unix.S_IFREG:
		operation = protect.WriteFile
	case unix.S_IFIFO, unix.S_IFSOCK:
	default:
		return seccomp.ErrContinue // The supervisor may have CAP_MKNOD, which commands must not use.
	}
	return r.modifyEntry(operation, r.readPathArgs(0, 0), func(entry directoryEntry) error {
		return r.createWithUmask(entry, uint32(r.Args[2]), func(mode uint32) error {
			return unix.Mknodat(entry.parent.fd, entry.name, fileType|mode, 0)
		})
	})
}

func handleSymlinkat(r *syscallRequest) error {
	content, err := r.ReadPath(r.Args[0])
	if err != nil {
		return seccomp.ErrContinue
	}
	return r.modifyEntry(protect.MakeNode, r.readPathArgs(1, 0), func(entry directoryEntry) error {
		return unix.Symlinkat(content, entry.parent.fd, entry.name)
	})
}

func handleUnlinkat(r *syscallRequest) error {
	if r.rules.Guard == nil {
		return r.redirectShmUnlink()
	}
	return r.modifyEntry(protect.Remove, r.readPathArgs(0, 0), func(entry directoryEntry) error {
		return unix.Unlinkat(entry.parent.fd, entry.name, r.IntArg(2))
	})
}

// modifyEntry calls modify if the guard authorizes operation, which creates or removes the directory entry ref.
func (r *syscallRequest) modifyEntry(operation protect.Operation, ref pathRef, modify func(directoryEntry) error) error {
	guard := r.rules.Guard
	guard.Lock()
	defer guard.Unlock()
	entry, err := r.pinEntry(ref)
	if err != nil {
		return seccomp.ErrContinue
	}
	defer entry.parent.close()
	// mkdir -p and rm -f of a protected path must still succeed when they have nothing to do.
	if !r.rules.Write.Contains(entry.parent.path) || entry.exists() != (operation == protect.Remove) {
		return seccomp.ErrContinue
	}
	if err := guard.Authorize(operation, entry.path()); err != nil {
		return err
	}
	if !r.IsIDValid() {
		return unix.EINTR
	}
	return modify(entry)
}

// createWithUmask calls create with the target's umask applied to requestedMode, and reverts the effect of the
// service's own umask.
func (r *syscallRequest) createWithUmask(entry directoryEntry, requestedMode uint32, create func(mode uint32) error) error {
	mode := r.applyUmask(requestedMode)
	if err := create(mode); err != nil || mode&getServiceUmask() == 0 {
		return err
	}
	fd, err := unix.Openat(entry.parent.fd, entry.name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	undoServiceUmask(fd, mode)
	return nil
}

// undoServiceUmask ignores failure: some file systems have no modes, and the file exists either way.
func undoServiceUmask(fd int, mode uint32) {
	var info unix.Stat_t
	if mode&getServiceUmask() != 0 && unix.Fstat(fd, &info) == nil {
		_ = unix.Fchmodat(selfFDDirectory, strconv.Itoa(fd), info.Mode&^unix.S_IFMT|mode&getServiceUmask(), 0)
	}
}

func (g *group) recordProtectionDenial(err error) {
	if denied, isDenied := errors.AsType[*protect.DeniedError](err); isDenied {
		g.recordDenial(process.WriteProtected, denied.Error())
	}
}
