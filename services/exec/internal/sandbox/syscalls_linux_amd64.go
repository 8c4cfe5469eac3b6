package sandbox

import (
	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/sandbox/seccomp"
)

const architecture = unix.AUDIT_ARCH_X86_64

// addArchitectureRules gives each legacy system call of amd64 the rule of its modern equivalent.
func addArchitectureRules(rules seccomp.Rules, onWriteOpen seccomp.Program) {
	for _, number := range []uint32{
		unix.SYS_ACCESS, unix.SYS_STAT, unix.SYS_LSTAT, unix.SYS_READLINK, unix.SYS_GETDENTS,
		unix.SYS_MKDIR, unix.SYS_RMDIR, unix.SYS_MKNOD, unix.SYS_SYMLINK,
		unix.SYS_DUP2, unix.SYS_PIPE, unix.SYS_POLL, unix.SYS_SELECT, unix.SYS_EPOLL_CREATE, unix.SYS_EPOLL_WAIT,
		unix.SYS_EVENTFD, unix.SYS_SIGNALFD, unix.SYS_ALARM, unix.SYS_PAUSE, unix.SYS_TIME,
		unix.SYS_FORK, unix.SYS_VFORK, unix.SYS_GETPGRP, unix.SYS_ARCH_PRCTL, unix.SYS_MAP_SHADOW_STACK,
	} {
		rules[number] = allow
	}
	for _, number := range []uint32{unix.SYS_CHMOD, unix.SYS_CHOWN, unix.SYS_LCHOWN, unix.SYS_LINK, unix.SYS_UNLINK} {
		rules[number] = notify
	}
	rules[unix.SYS_UNLINKAT] = allow // On amd64, sem_unlink calls unlink instead.
	rules[unix.SYS_OPEN] = buildOpenRule(arg(1), onWriteOpen)
	rules[unix.SYS_CREAT] = onWriteOpen
	rules[unix.SYS_RENAME] = rules[unix.SYS_RENAMEAT]
}

// legacyGuardedSyscalls are the legacy equivalents of guardedSyscalls.
var legacyGuardedSyscalls = []uint32{unix.SYS_MKDIR, unix.SYS_RMDIR, unix.SYS_MKNOD, unix.SYS_SYMLINK, unix.SYS_RENAME}

// normalizeSyscall converts a legacy system call to its *at equivalent, so that one handler serves both.
func normalizeSyscall(notification seccomp.Notification) seccomp.Notification {
	const cwd = atFDCWDRegister
	convert := func(number uint32, args [6]uint64) seccomp.Notification {
		notification.Number = number
		notification.Args = args
		return notification
	}
	args := notification.Args
	switch notification.Number {
	case unix.SYS_OPEN:
		return convert(unix.SYS_OPENAT, [6]uint64{cwd, args[0], args[1], args[2]})
	case unix.SYS_CREAT:
		return convert(unix.SYS_OPENAT, [6]uint64{cwd, args[0], unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC, args[1]})
	case unix.SYS_UNLINK:
		return convert(unix.SYS_UNLINKAT, [6]uint64{cwd, args[0]})
	case unix.SYS_MKDIR:
		return convert(unix.SYS_MKDIRAT, [6]uint64{cwd, args[0], args[1]})
	case unix.SYS_RMDIR:
		return convert(unix.SYS_UNLINKAT, [6]uint64{cwd, args[0], unix.AT_REMOVEDIR})
	case unix.SYS_MKNOD:
		return convert(unix.SYS_MKNODAT, [6]uint64{cwd, args[0], args[1]})
	case unix.SYS_SYMLINK:
		return convert(unix.SYS_SYMLINKAT, [6]uint64{args[0], cwd, args[1]})
	case unix.SYS_CHMOD:
		return convert(unix.SYS_FCHMODAT, [6]uint64{cwd, args[0], args[1]})
	case unix.SYS_CHOWN:
		return convert(unix.SYS_FCHOWNAT, [6]uint64{cwd, args[0], args[1], args[2]})
	case unix.SYS_LCHOWN:
		return convert(unix.SYS_FCHOWNAT, [6]uint64{cwd, args[0], args[1], args[2], unix.AT_SYMLINK_NOFOLLOW})
	case unix.SYS_LINK:
		return convert(unix.SYS_LINKAT, [6]uint64{cwd, args[0], cwd, args[1]})
	case unix.SYS_RENAME:
		return convert(unix.SYS_RENAMEAT, [6]uint64{cwd, args[0], cwd, args[1]})
	}
	return notification
}
