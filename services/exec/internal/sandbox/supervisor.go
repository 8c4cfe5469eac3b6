//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/seccomp"
)

// syscallRequest is a system call that the supervisor is handling, with the call that its target belongs to.
type syscallRequest struct {
	seccomp.Request
	group *group
	rules *Rules
}

// A handler returns nil after it has emulated the system call, seccomp.ErrContinue to let the kernel execute it,
// seccomp.ErrDeferred to keep the target blocked, or the error that the target receives.
type handler func(*syscallRequest) error

// handlers is keyed by the system call number that normalizeSyscall returns.
var handlers = map[uint32]handler{
	unix.SYS_MMAP: checkMmap,

	unix.SYS_SOCKET:      handleSocket,
	unix.SYS_BIND:        newSocketHandler(denyNamedSocket),
	unix.SYS_CONNECT:     newSocketHandler(denyNamedSocket),
	unix.SYS_LISTEN:      newSocketHandler(newConstantHandler(unix.EINVAL)),
	unix.SYS_ACCEPT:      newSocketHandler(newConstantHandler(unix.EINVAL)),
	unix.SYS_ACCEPT4:     newSocketHandler(newConstantHandler(unix.EINVAL)),
	unix.SYS_GETSOCKNAME: newSocketHandler(newConstantHandler(seccomp.ErrContinue)),
	unix.SYS_GETPEERNAME: newSocketHandler(newConstantHandler(seccomp.ErrContinue)),

	unix.SYS_FCHMOD:    func(r *syscallRequest) error { return r.chmod(r.parseFDArg(0), r.Args[1]) },
	unix.SYS_FCHMODAT:  func(r *syscallRequest) error { return r.chmod(r.readPathArgs(0, 0), r.Args[2]) },
	unix.SYS_FCHMODAT2: func(r *syscallRequest) error { return r.chmod(r.readPathArgs(0, r.Args[3]), r.Args[2]) },
	unix.SYS_FCHOWN:    func(r *syscallRequest) error { return r.chown(r.parseFDArg(0), r.IntArg(1), r.IntArg(2)) },
	unix.SYS_FCHOWNAT:  func(r *syscallRequest) error { return r.chown(r.readPathArgs(0, r.Args[4]), r.IntArg(2), r.IntArg(3)) },
	unix.SYS_UTIMENSAT: handleUtimensat,
	unix.SYS_TRUNCATE:  handleTruncate,
	unix.SYS_LINKAT:    handleLinkat,
	unix.SYS_RENAMEAT:  func(r *syscallRequest) error { return r.rename(0) },
	unix.SYS_RENAMEAT2: func(r *syscallRequest) error { return r.rename(uint(r.IntArg(4))) },
	unix.SYS_OPENAT:    handleOpenat,
	unix.SYS_UNLINKAT:  handleUnlinkat,
	unix.SYS_MKDIRAT:   handleMkdirat,
	unix.SYS_MKNODAT:   handleMknodat,
	unix.SYS_SYMLINKAT: handleSymlinkat,
	unix.SYS_UMASK:     handleUmask,

	unix.SYS_SETSID:             checkSetsid,
	unix.SYS_SETPGID:            checkSetpgid,
	unix.SYS_KILL:               checkKill,
	unix.SYS_TKILL:              checkPIDArg(0),
	unix.SYS_TGKILL:             checkPIDArg(1),
	unix.SYS_RT_SIGQUEUEINFO:    checkPIDArg(0),
	unix.SYS_RT_TGSIGQUEUEINFO:  checkPIDArg(1),
	unix.SYS_PRLIMIT64:          checkPIDArg(0),
	unix.SYS_SCHED_SETAFFINITY:  checkPIDArg(0),
	unix.SYS_SCHED_SETATTR:      checkPIDArg(0),
	unix.SYS_SCHED_SETPARAM:     checkPIDArg(0),
	unix.SYS_SCHED_SETSCHEDULER: checkPIDArg(0),
	unix.SYS_SETPRIORITY:        checkPIDArg(1),
	unix.SYS_IOPRIO_SET:         checkPIDArg(1),
}

func newConstantHandler(result error) handler { return func(*syscallRequest) error { return result } }

// runSupervisor handles the notifications of listener until the launcher's thread and all its processes have exited.
func (l *launcher) runSupervisor(listener seccomp.Listener) {
	defer listener.Close()
	// Blocking in Receive made the Go runtime start an extra thread, which it would keep indefinitely. End one.
	defer runOnDisposableThread(func() {})
	listener.EnableSyncWakeUp()
	for {
		notification, isOpen := listener.Receive()
		if !isOpen {
			return
		}
		group := l.activeGroup.Load()
		if group == nil {
			listener.Respond(notification, seccomp.Response{Errno: unix.EPERM})
			continue
		}
		r := syscallRequest{Notification: normalizeSyscall(notification), Listener: listener, group: group, rules: &l.sandbox.rules}
		r.dispatch()
	}
}

// dispatch calls the handler for r and sends its response.
//
// Before Linux 5.19, a signal can interrupt the target before it receives the response, and it then restarts the system
// call. Emulating a rename twice would fail, so an undelivered success is recorded and replayed.
func (r *syscallRequest) dispatch() {
	r.group.installStagedFiles(false)
	var response seccomp.Response
	previous, hasUndelivered := r.group.undeliveredSuccesses[r.ThreadID]
	delete(r.group.undeliveredSuccesses, r.ThreadID)
	isRestart := hasUndelivered && previous.Number == r.Number && previous.Args == r.Args
	if !isRestart {
		err := handlers[r.Number](r)
		if r.HasResponded || errors.Is(err, seccomp.ErrDeferred) {
			return
		}
		r.group.recordProtectionDenial(err)
		response = seccomp.NewResponse(err)
	}
	isDelivered := r.Listener.Respond(r.Notification, response)
	if !isDelivered && response == (seccomp.Response{}) {
		r.group.undeliveredSuccesses[r.ThreadID] = r.Notification
	}
}

// deny records a denial for the call's result, and returns errno.
func (r *syscallRequest) deny(action process.Action, target string, errno unix.Errno) error {
	r.group.recordDenial(action, target)
	return errno
}
