package sandbox

import (
	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/sandbox/seccomp"
)

const architecture = unix.AUDIT_ARCH_AARCH64

// addArchitectureRules notifies the supervisor of unlinkat only with AT_FDCWD and no flags, as sem_unlink calls it.
func addArchitectureRules(rules seccomp.Rules, _ seccomp.Program) {
	rules[unix.SYS_UNLINKAT] = arg(0).IfEqual(atFDCWDRegister, arg(2).IfEqual(0, notify, allow), allow)
}

var legacyGuardedSyscalls []uint32

// normalizeSyscall returns notification unchanged, because arm64 has only the *at system calls.
func normalizeSyscall(notification seccomp.Notification) seccomp.Notification { return notification }
