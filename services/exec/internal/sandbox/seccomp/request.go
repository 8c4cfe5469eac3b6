//go:build linux

package seccomp

import (
	"errors"
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"
)

// A handler of a Request returns one of these, nil after it has emulated the system call, or the target's error.
var (
	// ErrContinue makes the kernel execute the system call. See [Response.Continue] for when that is safe.
	ErrContinue = errors.New("continue the system call in the kernel")
	// ErrDeferred keeps the target blocked until [Request.RespondDeferred].
	ErrDeferred = errors.New("the response is deferred")
)

// NewResponse converts a handler's result to a Response. An error that wraps no errno becomes EACCES if it is
// fs.ErrPermission, and EPERM otherwise.
func NewResponse(err error) Response {
	if err == nil {
		return Response{}
	}
	if errors.Is(err, ErrContinue) {
		return Response{Continue: true}
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return Response{Errno: errno}
	}
	if errors.Is(err, fs.ErrPermission) {
		return Response{Errno: unix.EACCES}
	}
	return Response{Errno: unix.EPERM}
}

// Request is a Notification that is being handled, with the Listener that received it.
type Request struct {
	Notification
	Listener Listener
	// HasResponded is set once the system call has returned a descriptor.
	HasResponded bool
}

// IntArg returns the argument at index as the kernel reads a C int.
func (r *Request) IntArg(index int) int { return int(int32(r.Args[index])) }

// FDPath returns the symlink under /proc for the target's descriptor fd, or for its working directory if fd is
// AT_FDCWD.
func (r *Request) FDPath(fd int) string {
	directory := "/proc/" + strconv.Itoa(int(r.ThreadID))
	if fd == unix.AT_FDCWD {
		return directory + "/cwd"
	}
	return directory + "/fd/" + strconv.Itoa(fd)
}

// IsIDValid reports whether the target is still blocked. If it is, ThreadID has not been reused, so earlier reads of
// its memory and its /proc directory were the target's.
func (r *Request) IsIDValid() bool { return r.Listener.isIDValid(r.ID) }

// RespondWithFD duplicates fd into the target and makes the system call return the duplicate. This is atomic: an
// interrupted target gets neither the descriptor nor the response.
func (r *Request) RespondWithFD(fd int, closeOnExec bool) (targetFD int, err error) {
	targetFD, err = r.Listener.addFD(r.ID, fd, closeOnExec, unix.SECCOMP_ADDFD_FLAG_SEND)
	r.HasResponded = err == nil
	return targetFD, err
}

// AddFD duplicates fd into the target, which stays blocked until [Listener.Respond].
func (r *Request) AddFD(fd int, closeOnExec bool) (targetFD int, err error) {
	return r.Listener.addFD(r.ID, fd, closeOnExec, 0)
}

// RespondDeferred sends NewResponse(err) after a handler has returned ErrDeferred, unless HasResponded is set.
func (r *Request) RespondDeferred(err error) {
	if !r.HasResponded {
		r.Listener.Respond(r.Notification, NewResponse(err))
	}
}
