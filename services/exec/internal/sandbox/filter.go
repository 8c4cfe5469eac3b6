//go:build linux && (amd64 || arm64)

package sandbox

import (
	"maps"
	"math"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/sandbox/seccomp"
)

var (
	allow            = seccomp.Allow
	notify           = seccomp.Notify
	returnEPERM      = seccomp.ReturnErrno(unix.EPERM)
	returnEACCES     = seccomp.ReturnErrno(unix.EACCES)
	returnEOPNOTSUPP = seccomp.ReturnErrno(unix.EOPNOTSUPP)
	arg              = seccomp.Arg
)

// Constants from the kernel's headers that x/sys/unix does not define.
const (
	fionbio     = 0x5421
	fionclex    = 0x5450
	fioclex     = 0x5451
	fsIocFiemap = 0xc020660b

	readImpliesExec  = 0x0400000
	ioprioWhoProcess = 1
)

// guardedSyscalls are delegated to the supervisor if Rules.Guard is set, as is an open for writing.
var guardedSyscalls = []uint32{
	unix.SYS_MKDIRAT, unix.SYS_MKNODAT, unix.SYS_SYMLINKAT, unix.SYS_UNLINKAT,
	unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_UMASK,
}

// allowedIoctls excludes every request that could modify a file that was opened read-only.
var allowedIoctls = []uint32{
	unix.TCGETS, unix.TCGETS2, unix.TIOCGWINSZ, unix.TIOCGPGRP, unix.TIOCINQ, fionbio, fioclex, fionclex,
	unix.FICLONE, unix.FICLONERANGE, unix.FS_IOC_GETFLAGS, fsIocFiemap,
}

// buildFilter compiles an allowlist, in which a later rule for a system call replaces an earlier one.
//
// A system call without a rule fails with ENOSYS. That covers ptrace, mounts, namespaces, io_uring, keyrings, System V
// IPC, inotify, pidfds, and anything that later kernels add. It also covers clone3 and openat2, whose flags are in
// memory, which a filter cannot read.
func (l *launcher) buildFilter() seccomp.Program {
	rules := seccomp.Rules{}
	for number := range handlers {
		rules[number] = notify
	}
	for _, number := range allowedSyscalls {
		rules[number] = allow
	}
	maps.Copy(rules, l.buildCodeLoadingRules())
	maps.Copy(rules, l.buildFileRules())
	maps.Copy(rules, l.buildProcessRules())
	maps.Copy(rules, l.buildSocketRules())
	addArchitectureRules(rules, l.sandbox.getWriteOpenAction())
	if l.sandbox.rules.Guard != nil {
		for _, number := range slices.Concat(guardedSyscalls, legacyGuardedSyscalls) {
			rules[number] = notify
		}
	}
	return seccomp.Compile(architecture, rules)
}

// buildCodeLoadingRules restricts the ways to run code that LANDLOCK_ACCESS_FS_EXECUTE does not cover.
func (l *launcher) buildCodeLoadingRules() seccomp.Rules {
	if l.sandbox.rules.Build {
		return seccomp.Rules{unix.SYS_MMAP: allow, unix.SYS_MEMFD_CREATE: allow, unix.SYS_PERSONALITY: allow}
	}
	const queryPersonality = math.MaxUint32
	return seccomp.Rules{
		unix.SYS_MMAP:        arg(2).IfAnySet(unix.PROT_EXEC, arg(3).IfAnySet(unix.MAP_ANONYMOUS, allow, notify), allow),
		unix.SYS_PERSONALITY: arg(0).IfEqual(queryPersonality, allow, arg(0).IfAnySet(readImpliesExec, returnEPERM, allow)),
	}
}

func (l *launcher) buildFileRules() seccomp.Rules {
	// Before ABI 2, Landlock denies every rename between directories.
	rename := allow
	if l.sandbox.abi < 2 {
		rename = notify
	}
	return seccomp.Rules{
		unix.SYS_OPENAT:    buildOpenRule(arg(2), l.sandbox.getWriteOpenAction()),
		unix.SYS_RENAMEAT:  rename,
		unix.SYS_RENAMEAT2: rename,
		unix.SYS_IOCTL:     arg(1).IfOneOf(allowedIoctls, allow, seccomp.ReturnErrno(unix.ENOTTY)),
		// F_SETOWN directs signals to any process, and F_SETLEASE blocks other processes that open the file.
		unix.SYS_FCNTL: arg(1).IfOneOf([]uint32{unix.F_SETOWN, unix.F_SETOWN_EX, unix.F_SETLEASE}, returnEPERM, allow),
		// fallocate could fill a disk between two samples of the watchdog.
		unix.SYS_FALLOCATE: returnEOPNOTSUPP,
		// Programs tolerate a file system without extended attributes, but treat EPERM as fatal.
		unix.SYS_SETXATTR:     returnEOPNOTSUPP,
		unix.SYS_LSETXATTR:    returnEOPNOTSUPP,
		unix.SYS_FSETXATTR:    returnEOPNOTSUPP,
		unix.SYS_REMOVEXATTR:  returnEOPNOTSUPP,
		unix.SYS_LREMOVEXATTR: returnEOPNOTSUPP,
		unix.SYS_FREMOVEXATTR: returnEOPNOTSUPP,
	}
}

// getWriteOpenAction returns the filter's action for an open with write access.
func (s *Sandbox) getWriteOpenAction() seccomp.Program {
	if s.hasUnaccountedWrites || s.rules.Guard != nil {
		return notify
	}
	return allow
}

// buildOpenRule denies the two kinds of open that bypass Landlock: O_RDONLY|O_TRUNC, and access mode 3, which requests
// neither read nor write access. O_RDWR with O_EXCL or O_NOFOLLOW, as used by sem_open, shm_open and tmpfile, goes to
// the supervisor. Any other open that writes or creates gets onWrite.
func buildOpenRule(flags seccomp.Field, onWrite seccomp.Program) seccomp.Program {
	readWrite := flags.IfAnySet(unix.O_WRONLY, returnEACCES, flags.IfAnySet(unix.O_EXCL|unix.O_NOFOLLOW, notify, onWrite))
	readOnly := flags.IfAnySet(unix.O_TRUNC, returnEACCES, flags.IfAnySet(unix.O_CREAT, onWrite, allow))
	return flags.IfAnySet(unix.O_RDWR, readWrite, flags.IfAnySet(unix.O_WRONLY, onWrite, readOnly))
}

func (l *launcher) buildProcessRules() seccomp.Rules {
	const deniedCloneFlags = unix.CLONE_PARENT | unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS |
		unix.CLONE_NEWIPC | unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET
	notifyUnlessSelf := func(pid seccomp.Field) seccomp.Program { return pid.IfEqual(0, allow, notify) }
	return seccomp.Rules{
		unix.SYS_CLONE:   arg(0).IfAnySet(deniedCloneFlags, returnEPERM, allow),
		unix.SYS_SETPGID: arg(1).High().IfEqual(l.setpgidSecret, allow, notify),
		// The Go runtime sends SIGURG from the launcher's thread to preempt the service's other threads, and must not
		// wait for the supervisor then. A SIGURG from a sandboxed process only causes a spurious preemption.
		unix.SYS_TGKILL: arg(0).IfEqual(uint32(os.Getpid()), arg(2).IfEqual(uint32(unix.SIGURG), allow, notify), notify),
		// The supervisor cannot read the memory of a process that is not dumpable.
		unix.SYS_PRCTL:              arg(0).IfEqual(unix.PR_SET_DUMPABLE, seccomp.ReturnSuccess, allow),
		unix.SYS_SETPRIORITY:        arg(0).IfEqual(unix.PRIO_PROCESS, notifyUnlessSelf(arg(1)), returnEPERM),
		unix.SYS_IOPRIO_SET:         arg(0).IfEqual(ioprioWhoProcess, notifyUnlessSelf(arg(1)), returnEPERM),
		unix.SYS_PRLIMIT64:          notifyUnlessSelf(arg(0)),
		unix.SYS_SCHED_SETAFFINITY:  notifyUnlessSelf(arg(0)),
		unix.SYS_SCHED_SETATTR:      notifyUnlessSelf(arg(0)),
		unix.SYS_SCHED_SETPARAM:     notifyUnlessSelf(arg(0)),
		unix.SYS_SCHED_SETSCHEDULER: notifyUnlessSelf(arg(0)),
	}
}

// buildSocketRules leaves connected Unix socket pairs as the only usable sockets. A datagram pair is denied, because it
// could send to any address. An unconnected Unix stream socket is allowed, because it is unusable until bind or
// connect, which the supervisor denies. The supervisor emulates internet sockets; see package virtualnet.
func (l *launcher) buildSocketRules() seccomp.Rules {
	const datagramBit = unix.SOCK_DGRAM // SOCK_RAW also has this bit, and AF_UNIX treats it as SOCK_DGRAM.
	const nonStreamBits = 0xf &^ unix.SOCK_STREAM
	allowUnixStream := arg(0).IfEqual(unix.AF_UNIX, arg(1).IfAnySet(nonStreamBits, returnEACCES, allow), returnEACCES)
	rules := seccomp.Rules{
		unix.SYS_SOCKET:     arg(0).IfOneOf([]uint32{unix.AF_INET, unix.AF_INET6}, notify, allowUnixStream),
		unix.SYS_SOCKETPAIR: arg(0).IfEqual(unix.AF_UNIX, arg(1).IfAnySet(datagramBit, returnEACCES, allow), returnEACCES),
	}
	if !l.sandbox.rules.hasNetwork() {
		rules[unix.SYS_GETSOCKNAME] = allow
		rules[unix.SYS_GETPEERNAME] = allow
		return rules
	}
	// The Unix socket that emulates a TCP socket would reject these options.
	ignoreTCPOptions := arg(1).IfOneOf([]uint32{unix.IPPROTO_IP, unix.IPPROTO_IPV6, unix.IPPROTO_TCP},
		seccomp.ReturnSuccess,
		arg(2).IfEqual(unix.SO_REUSEPORT, seccomp.ReturnSuccess, allow))
	rules[unix.SYS_SETSOCKOPT] = ignoreTCPOptions
	rules[unix.SYS_GETSOCKOPT] = ignoreTCPOptions
	return rules
}
