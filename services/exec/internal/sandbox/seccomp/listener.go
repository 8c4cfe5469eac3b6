//go:build linux

package seccomp

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Notification is struct seccomp_notif: a system call that is blocked until the supervisor responds. The thread that
// made it is the target.
type Notification struct {
	ID       uint64
	ThreadID uint32
	_        uint32 // flags
	// Number is the system call number.
	Number uint32
	_      uint32 // arch
	_      uint64 // instruction_pointer
	Args   [6]uint64
}

// Response is the supervisor's response to a Notification. Its zero value makes the system call return 0.
type Response struct {
	Errno unix.Errno
	// Value is the return value if Errno is 0.
	Value int
	// Continue makes the kernel execute the system call. It cannot enforce a check of the target's memory, which can
	// change before the kernel reads it; only a check of registers is safe.
	Continue bool
}

// rawResponse is struct seccomp_notif_resp.
type rawResponse struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// addFDRequest is struct seccomp_notif_addfd.
type addFDRequest struct {
	id                                 uint64
	flags, sourceFD, newFD, newFDFlags uint32
}

// Listener is the descriptor on which a supervisor receives the notifications of one filter.
type Listener int

// Install irreversibly applies filter to the calling thread, which must have set no_new_privs. If waitKillable is set,
// which requires Linux 5.19, only a fatal signal interrupts a system call that the supervisor has received.
func Install(filter Program, waitKillable bool) (Listener, error) {
	// Without SPEC_ALLOW, kernels before 5.16 enable slow speculation mitigations for every filtered process.
	flags := uintptr(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW)
	if waitKillable {
		flags |= unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, fmt.Errorf("installing a seccomp filter with a listener: %w", errno)
	}
	return Listener(fd), nil
}

// EnableSyncWakeUp schedules the target and the supervisor on the same CPU, because waking another CPU can cost more
// than the system call. It affects only performance, and has no effect before Linux 6.6. Call it on an unfiltered
// thread, because the filter may deny the ioctl.
func (l Listener) EnableSyncWakeUp() {
	_ = unix.IoctlSetInt(int(l), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
}

// Receive blocks until a notification arrives. It returns false once no thread uses the filter.
func (l Listener) Receive() (_ Notification, isOpen bool) {
	for {
		pollFDs := []unix.PollFd{{Fd: int32(l), Events: unix.POLLIN}}
		if _, err := unix.Poll(pollFDs, -1); err != nil {
			continue
		}
		events := pollFDs[0].Revents
		if events&(unix.POLLHUP|unix.POLLNVAL) != 0 {
			return Notification{}, false
		}
		if events&unix.POLLIN == 0 {
			continue
		}
		// The ioctl fails if a signal has interrupted the target since poll returned.
		var notification Notification
		if _, err := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&notification)); err == nil {
			return notification, true
		}
	}
}

// Respond sends response, and reports whether the target of notification was still waiting for it.
func (l Listener) Respond(notification Notification, response Response) (isDelivered bool) {
	raw := rawResponse{id: notification.ID, value: int64(response.Value), errno: -int32(response.Errno)}
	if response.Continue {
		raw.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	_, err := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&raw))
	return err == nil
}

// Close makes every further system call with the action Notify fail.
func (l Listener) Close() { unix.Close(int(l)) }

func (l Listener) isIDValid(id uint64) bool {
	_, err := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&id))
	return err == nil
}

func (l Listener) addFD(id uint64, fd int, closeOnExec bool, flags uint32) (targetFD int, err error) {
	// Signals are blocked because, if one interrupted the ioctl, the target's system call would return descriptor 0.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allSignals, previousMask unix.Sigset_t
	allSignals.Val[0] = ^allSignals.Val[0]
	if err := unix.PthreadSigmask(unix.SIG_BLOCK, &allSignals, &previousMask); err != nil {
		return 0, err
	}
	defer unix.PthreadSigmask(unix.SIG_SETMASK, &previousMask, nil) //nolint:errcheck // The same system call just succeeded.

	request := addFDRequest{id: id, flags: flags, sourceFD: uint32(fd)}
	if closeOnExec {
		request.newFDFlags = unix.O_CLOEXEC
	}
	return l.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request))
}

// ioctl retries after EINTR.
func (l Listener) ioctl(request uintptr, argument unsafe.Pointer) (int, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), request, uintptr(argument))
		if errno == 0 {
			return int(result), nil
		}
		if errno != unix.EINTR {
			return 0, errno
		}
	}
}
