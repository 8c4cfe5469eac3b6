//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"io/fs"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/protect"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/procfs"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/seccomp"
)

const (
	// maxSymlinkCount is MAXSYMLINKS, the limit of Linux for one path.
	maxSymlinkCount   = 40
	maxFIFORetryDelay = 10 * time.Millisecond
	executeBits       = 0o111
	// lookupFlags affect path lookup, so they are removed when a pinned file is reopened.
	lookupFlags = unix.O_CREAT | unix.O_EXCL | unix.O_NOFOLLOW
)

// openRequest is an openat that may write or create a file.
type openRequest struct {
	*syscallRequest
	flags int
	mode  uint32
	// The fields below are results. fd is the descriptor to pass to the target.
	fd int
	// createdPath is set if the open created the file.
	createdPath string
	// hasForkLock is set while syscall.ForkLock is read-locked, so that no duplicate of fd remains in the service or
	// its children when the target resumes.
	hasForkLock bool
	isFIFO      bool
}

func handleOpenat(r *syscallRequest) error {
	path, err := r.ReadPath(r.Args[1])
	r.group.disk.recordOpen(path)
	if err != nil || path == "" || r.IntArg(2)&unix.O_PATH != 0 {
		return seccomp.ErrContinue
	}
	if err := r.redirectShmOpen(path); !errors.Is(err, seccomp.ErrContinue) {
		return err
	}
	if _, isSharedMemory := parseShmName(path); isSharedMemory || r.rules.Guard == nil {
		return seccomp.ErrContinue
	}
	return r.openGuarded(r.translatePath(r.IntArg(0), path), r.IntArg(2), uint32(r.Args[3]))
}

func (r *syscallRequest) openGuarded(ref pathRef, flags int, mode uint32) error {
	open := &openRequest{syscallRequest: r, flags: flags, mode: mode}
	r.rules.Guard.Lock()
	err := open.resolveAndOpen(ref)
	r.rules.Guard.Unlock()
	if err == nil && open.isFIFO {
		requestCopy := *r
		open.syscallRequest = &requestCopy
		go open.waitForFIFOReader()
		return seccomp.ErrDeferred
	}
	defer open.releaseForkLock()
	if err != nil {
		return err
	}
	err = open.respond()
	if err != nil && open.createdPath != "" {
		open.removeCreatedFile()
	}
	return err
}

// resolveAndOpen follows symlinks in the last component itself, because the guard must check the file that is written.
func (o *openRequest) resolveAndOpen(ref pathRef) error {
	if ref.path == "" || o.flags&unix.O_TMPFILE == unix.O_TMPFILE {
		return o.openPinned(ref)
	}
	for range maxSymlinkCount {
		entry, err := o.pinEntry(ref)
		if err != nil {
			return seccomp.ErrContinue
		}
		content, err := procfs.ReadLink(entry.parent.fd, entry.name)
		isExclusiveCreate := o.flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL
		if err != nil || o.flags&unix.O_NOFOLLOW != 0 || isExclusiveCreate {
			defer entry.parent.close()
			return o.openEntry(entry, errors.Is(err, fs.ErrNotExist))
		}
		entry.parent.close()
		ref = o.translatePath(unix.AT_FDCWD, paths.JoinUncleaned(entry.parent.path, content))
		if ref.path == "" {
			return o.openPinned(ref)
		}
	}
	return unix.ELOOP
}

func (o *openRequest) openEntry(entry directoryEntry, isAbsent bool) error {
	isCreate := o.flags&unix.O_CREAT != 0
	switch {
	case !o.rules.Write.Contains(entry.parent.path) || strings.HasSuffix(entry.name, "/"):
		return seccomp.ErrContinue
	case isAbsent && isCreate:
		return o.createFile(entry)
	case isAbsent || isCreate && o.flags&unix.O_EXCL != 0:
		return seccomp.ErrContinue
	}
	fd, err := unix.Openat(entry.parent.fd, entry.name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return o.reopenFile(pinnedFile{fd, entry.path()})
}

// openPinned handles /proc/self/fd/N and O_TMPFILE.
func (o *openRequest) openPinned(ref pathRef) error {
	file, err := o.pinFile(ref)
	if err != nil {
		return seccomp.ErrContinue
	}
	defer file.close()
	if !o.rules.Write.Contains(file.path) {
		return seccomp.ErrContinue
	}
	if o.flags&unix.O_TMPFILE != unix.O_TMPFILE {
		return o.reopenFile(file)
	}
	// The file has no name until linkat, which the guard authorizes.
	return o.openNewFile(file.fd, ".", o.flags)
}

func (o *openRequest) createFile(entry directoryEntry) error {
	err := o.rules.Guard.Authorize(protect.WriteFile, entry.path())
	if protect.NeedsValidation(err) {
		return o.openStagingFile(entry.path(), o.applyUmask(o.mode), true)
	}
	if err != nil {
		return err
	}
	err = o.openNewFile(entry.parent.fd, entry.name, o.flags|unix.O_EXCL)
	if errors.Is(err, unix.EEXIST) && o.flags&unix.O_EXCL == 0 {
		return o.openEntry(entry, false) // A process outside the sandbox has just created it.
	}
	o.createdPath = entry.path()
	return err
}

func (o *openRequest) openNewFile(directoryFD int, name string, flags int) error {
	mode := o.applyUmask(o.mode)
	if err := o.openFD(directoryFD, name, flags, mode); err != nil {
		return err
	}
	undoServiceUmask(o.fd, mode)
	return nil
}

func (o *openRequest) reopenFile(file pinnedFile) error {
	var info unix.Stat_t
	if err := unix.Fstat(file.fd, &info); err != nil {
		return err
	}
	fileType := info.Mode & unix.S_IFMT
	if o.flags&unix.O_ACCMODE == unix.O_RDONLY || fileType != unix.S_IFREG && fileType != unix.S_IFIFO {
		return seccomp.ErrContinue
	}
	err := o.rules.Guard.Check(protect.WriteFile, file.path)
	if protect.NeedsValidation(err) && protect.IsGitLink(file.path) && o.flags&unix.O_TRUNC != 0 {
		return o.openStagingFile(file.path, info.Mode, false)
	}
	if err != nil {
		return err
	}
	if fileType == unix.S_IFIFO {
		o.fd, err = unix.FcntlInt(uintptr(file.fd), unix.F_DUPFD_CLOEXEC, 0)
		o.isFIFO = true
		return err
	}
	return o.openFD(selfFDDirectory, strconv.Itoa(file.fd), o.flags&^lookupFlags, info.Mode)
}

func (o *openRequest) openFD(directoryFD int, name string, flags int, mode uint32) (err error) {
	if !o.IsIDValid() {
		return unix.EINTR
	}
	// A child that the service forked now would keep the file open for writing, and execve of it would fail with ETXTBSY.
	if mode&executeBits != 0 && !o.hasForkLock {
		o.hasForkLock = true
		syscall.ForkLock.RLock()
	}
	o.fd, err = unix.Openat(directoryFD, name, flags|unix.O_CLOEXEC, mode)
	return err
}

// respond passes fd to the target and closes it.
func (o *openRequest) respond() error {
	closeOnExec := o.flags&unix.O_CLOEXEC != 0
	if !o.hasForkLock {
		defer unix.Close(o.fd)
		_, err := o.RespondWithFD(o.fd, closeOnExec)
		return err
	}
	// For the same reason as in openFD, the supervisor's descriptor must be closed before the target resumes.
	targetFD, err := o.AddFD(o.fd, closeOnExec)
	unix.Close(o.fd)
	if err != nil {
		return err
	}
	if !o.Listener.Respond(o.Notification, seccomp.Response{Value: targetFD}) {
		return unix.EINTR
	}
	o.HasResponded = true
	return nil
}

// removeCreatedFile lets an interrupted open with O_EXCL succeed when it is restarted.
func (o *openRequest) removeCreatedFile() {
	if o.flags&unix.O_EXCL == 0 {
		return
	}
	o.releaseForkLock()
	o.rules.Guard.Lock()
	defer o.rules.Guard.Unlock()
	entry, err := o.pinEntry(pathRef{path: o.createdPath})
	if err != nil {
		return
	}
	defer entry.parent.close()
	if entry.path() == o.createdPath && o.rules.Guard.Check(protect.Remove, o.createdPath) == nil {
		_ = unix.Unlinkat(entry.parent.fd, entry.name, 0)
	}
}

func (o *openRequest) releaseForkLock() {
	if o.hasForkLock {
		o.hasForkLock = false
		syscall.ForkLock.RUnlock()
	}
}

// waitForFIFOReader polls, because a blocking open could not be cancelled when the target is killed.
func (o *openRequest) waitForFIFOReader() {
	pinnedFD := o.fd
	defer unix.Close(pinnedFD)
	isBlocking := o.flags&unix.O_NONBLOCK == 0
	for delay := 50 * time.Microsecond; ; delay = min(2*delay, maxFIFORetryDelay) {
		err := o.openFD(selfFDDirectory, strconv.Itoa(pinnedFD), o.flags&^lookupFlags|unix.O_NONBLOCK, 0)
		if errors.Is(err, unix.ENXIO) && isBlocking {
			time.Sleep(delay)
			continue
		}
		if err == nil {
			_ = unix.SetNonblock(o.fd, !isBlocking)
			err = o.respond()
		}
		o.RespondDeferred(err)
		return
	}
}
