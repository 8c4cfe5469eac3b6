//go:build linux && (amd64 || arm64)

package sandbox

import (
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/seccomp"
)

// The C library stores semaphores and shared memory in /dev/shm, which all programs share, and creates the files of
// tmpfile in /tmp regardless of TMPDIR. The supervisor redirects both to the private directory Rules.SharedMemory.
// It leaves any other path to the kernel, where Landlock checks it.

// parseShmName returns NAME if path is /dev/shm/NAME.
func parseShmName(path string) (name string, isShm bool) {
	name, hasPrefix := strings.CutPrefix(path, "/dev/shm/")
	return name, hasPrefix && name != ".." && !strings.Contains(name, "/")
}

// redirectShmPath maps /dev/shm/NAME to NAME in Rules.SharedMemory.
func (r *syscallRequest) redirectShmPath(path string) (privatePath string, isRedirected bool) {
	name, isShm := parseShmName(path)
	if !isShm || r.rules.SharedMemory == "" {
		return "", false
	}
	return filepath.Join(r.rules.SharedMemory, name), true
}

// redirectShmOpen emulates an openat from sem_open, shm_open or tmpfile. It returns seccomp.ErrContinue for others.
func (r *syscallRequest) redirectShmOpen(requestedPath string) error {
	flags := r.IntArg(2)
	if flags&unix.O_RDWR == 0 || flags&(unix.O_EXCL|unix.O_NOFOLLOW) == 0 {
		return seccomp.ErrContinue
	}
	keptFlags := flags & (unix.O_CREAT | unix.O_EXCL | unix.O_TRUNC)
	path, isRedirected := r.redirectShmPath(requestedPath)
	if requestedPath == "/tmp" && flags&unix.O_TMPFILE == unix.O_TMPFILE && !r.rules.Write.Contains(requestedPath) {
		path = r.rules.SharedMemory
		isRedirected = path != ""
		keptFlags = flags & (unix.O_TMPFILE | unix.O_EXCL)
	}
	if !isRedirected {
		return seccomp.ErrContinue
	}
	if r.rules.Guard != nil {
		return r.openGuarded(pathRef{path: path}, keptFlags|flags&unix.O_CLOEXEC|unix.O_RDWR|unix.O_NOFOLLOW, 0o600)
	}
	how := unix.OpenHow{Flags: uint64(keptFlags | unix.O_RDWR | unix.O_CLOEXEC), Resolve: unix.RESOLVE_NO_SYMLINKS}
	if how.Flags&(unix.O_CREAT|unix.O_TMPFILE) != 0 {
		how.Mode = 0o600
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	_, err = r.RespondWithFD(fd, flags&unix.O_CLOEXEC != 0)
	return err
}

// redirectShmUnlink emulates an unlinkat from sem_unlink or shm_unlink. It returns seccomp.ErrContinue for others.
func (r *syscallRequest) redirectShmUnlink() error {
	requestedPath, _ := r.ReadPath(r.Args[1])
	path, isRedirected := r.redirectShmPath(requestedPath)
	if !isRedirected {
		return seccomp.ErrContinue
	}
	directory, name := pathRef{path: path}.split()
	return r.withWritableFile(process.Write, directory, func(parent pinnedFile) error {
		return unix.Unlinkat(parent.fd, name, 0)
	})
}
