//go:build linux && (amd64 || arm64)

package sandbox

import (
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/procfs"
)

// atFDCWDRegister is AT_FDCWD as an unsigned 32-bit system call argument.
const atFDCWDRegister = 1<<32 + unix.AT_FDCWD

// selfFDDirectory is the service's /proc/self/fd, kept open to shorten path lookups. Through it, a system call that
// does not accept an O_PATH descriptor can operate on one.
var selfFDDirectory, errProcfsUnavailable = unix.Open("/proc/self/fd", unix.O_PATH|unix.O_CLOEXEC, 0)

// pathRef is a file as the target named it in the arguments of a system call.
type pathRef struct {
	// baseFD is a descriptor of the target, or AT_FDCWD.
	baseFD int
	// path is absolute or relative to baseFD. If it is empty, the file is baseFD itself.
	path     string
	noFollow bool
	// err is set if the arguments are invalid or could not be read.
	err error
}

// parseFDArg returns a reference to the descriptor in the argument at index.
func (r *syscallRequest) parseFDArg(index int) pathRef {
	if r.IntArg(index) < 0 {
		return pathRef{err: unix.EBADF}
	}
	return pathRef{baseFD: r.IntArg(index)}
}

// readPathArgs reads the dirfd and path arguments of an *at system call, at index and index+1. flags has AT_* flags.
func (r *syscallRequest) readPathArgs(index int, flags uint64) pathRef {
	return r.readPathRef(r.IntArg(index), r.Args[index+1], flags)
}

func (r *syscallRequest) readPathRef(baseFD int, pathAddress, flags uint64) pathRef {
	path, err := r.ReadPath(pathAddress)
	if err == nil && path == "" && flags&unix.AT_EMPTY_PATH == 0 {
		err = unix.ENOENT
	}
	ref := r.translatePath(baseFD, path)
	ref.noFollow = flags&unix.AT_SYMLINK_NOFOLLOW != 0
	ref.err = err
	return ref
}

// translatePath rewrites the paths that would resolve to a different file in the supervisor than in the target.
func (r *syscallRequest) translatePath(baseFD int, path string) pathRef {
	if privatePath, isRedirected := r.redirectShmPath(path); isRedirected {
		path = privatePath
	}
	// "self" must mean the target. The C library uses these paths to refer to an open file.
	for _, prefix := range []string{"/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/"} {
		rest, hasPrefix := strings.CutPrefix(path, prefix)
		if !hasPrefix {
			continue
		}
		fdText, subpath, _ := strings.Cut(rest, "/")
		if fd, err := strconv.ParseUint(fdText, 10, 31); err == nil {
			baseFD = int(fd)
			path = strings.TrimLeft(subpath, "/")
		}
	}
	return pathRef{baseFD: baseFD, path: path}
}

// split returns the parent directory and the last path component, which keeps any trailing slashes.
func (p pathRef) split() (parent pathRef, name string) {
	directory, _ := filepath.Split(strings.TrimRight(p.path, "/"))
	name = p.path[len(directory):]
	if strings.HasPrefix(name, "/") {
		return pathRef{err: unix.EBUSY}, "" // The root directory has no parent.
	}
	return pathRef{baseFD: p.baseFD, path: directory, err: p.err}, name
}

// pinnedFile is an O_PATH descriptor with its resolved path. The supervisor checks path and then operates on fd, so
// replacing a symlink after the check has no effect.
type pinnedFile struct {
	fd   int
	path string
}

func (f pinnedFile) close() { unix.Close(f.fd) }

// procPath returns a path to f for the system calls that do not accept an O_PATH descriptor.
func (f pinnedFile) procPath() string { return "/proc/self/fd/" + strconv.Itoa(f.fd) }

// directoryEntry is a name in a pinned directory. The name may end in slashes.
type directoryEntry struct {
	parent pinnedFile
	name   string
}

func (e directoryEntry) path() string { return filepath.Join(e.parent.path, e.name) }

// isDotEntry reports whether e.name is "." or "..".
func (e directoryEntry) isDotEntry() bool { return filepath.Dir(e.path()) != e.parent.path }

func (e directoryEntry) exists() bool {
	var info unix.Stat_t
	return unix.Fstatat(e.parent.fd, e.name, &info, unix.AT_SYMLINK_NOFOLLOW) == nil
}

// pinFile resolves ref. The caller closes the result.
func (r *syscallRequest) pinFile(ref pathRef) (pinnedFile, error) {
	fd, err := r.openPathFD(ref)
	if err != nil {
		return pinnedFile{}, err
	}
	path, err := procfs.ReadLink(selfFDDirectory, strconv.Itoa(fd))
	if err != nil {
		unix.Close(fd)
		return pinnedFile{}, err
	}
	return pinnedFile{fd, path}, nil
}

// pinEntry resolves all of ref except its last component. The caller closes the result's parent.
func (r *syscallRequest) pinEntry(ref pathRef) (directoryEntry, error) {
	directory, name := ref.split()
	parent, err := r.pinFile(directory)
	return directoryEntry{parent, name}, err
}

// withWritableFile pins ref, and calls modify if it is in Rules.Write. Otherwise it records a denial of action.
func (r *syscallRequest) withWritableFile(action process.Action, ref pathRef, modify func(pinnedFile) error) error {
	file, err := r.pinFile(ref)
	if err != nil {
		return err
	}
	defer file.close()
	if !filepath.IsAbs(file.path) {
		return unix.EACCES // No denial is recorded for a pipe or a socket, which no configuration could allow.
	}
	if !r.rules.Write.Contains(file.path) {
		return r.deny(action, file.path, unix.EACCES)
	}
	if !r.IsIDValid() {
		return unix.EINTR
	}
	return modify(file)
}

// openPathFD opens ref with O_PATH.
func (r *syscallRequest) openPathFD(ref pathRef) (int, error) {
	if ref.err != nil {
		return 0, ref.err
	}
	baseFD := unix.AT_FDCWD
	if !filepath.IsAbs(ref.path) {
		fd, err := unix.Open(r.FDPath(ref.baseFD), unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return 0, unix.EBADF
		}
		if ref.path == "" {
			return fd, nil
		}
		defer unix.Close(fd)
		baseFD = fd
	}
	// Without RESOLVE_NO_MAGICLINKS, a symlink into /proc/self would resolve to the service's own descriptors.
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if ref.noFollow {
		how.Flags |= unix.O_NOFOLLOW
	}
	return unix.Openat2(baseFD, ref.path, &how)
}
