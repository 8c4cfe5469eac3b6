//go:build linux

// Package seccomp compiles system call filters, and implements the user notification protocol through which a filter
// delegates a system call to a supervisor. It contains no policy.
//
// It makes the system calls directly instead of using a library. libseccomp-golang requires cgo and libseccomp, but
// the product is one static binary built without cgo. A filter compiler alone would not be enough either: the sandbox
// installs a filter on a single thread, and needs SECCOMP_FILTER_FLAG_NEW_LISTENER and the notification ioctls,
// including SECCOMP_IOCTL_NOTIF_ADDFD.
package seccomp

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"golang.org/x/sys/unix"
)

// Program is a classic BPF program in which every path ends in a return instruction.
type Program []unix.SockFilter

var (
	// Allow executes the system call.
	Allow = returnAction(unix.SECCOMP_RET_ALLOW)
	// Notify blocks the system call until the supervisor responds.
	Notify = returnAction(unix.SECCOMP_RET_USER_NOTIF)
	// ReturnSuccess returns 0 without executing the system call.
	ReturnSuccess = ReturnErrno(0)
)

// ReturnErrno makes the system call fail with errno.
func ReturnErrno(errno unix.Errno) Program {
	return returnAction(unix.SECCOMP_RET_ERRNO | uint32(errno))
}

// Field is the offset of a 32-bit field in struct seccomp_data.
type Field uint32

const (
	numberField       Field = 0
	architectureField Field = 4
)

// Arg returns the low 32 bits of the argument at index, which is all that the kernel reads of a C int. It assumes a
// little-endian architecture.
func Arg(index int) Field { return Field(16 + 8*index) }

// High returns the high 32 bits of the argument whose low bits are f.
func (f Field) High() Field { return f + 4 }

// IfOneOf returns a program that runs then if f equals one of values, and otherwise if it does not.
func (f Field) IfOneOf(values []uint32, then, otherwise Program) Program {
	program := Program{loadField(f)}
	for i, value := range values {
		remainingCount := len(values) - 1 - i
		program = append(program, jumpIf(unix.BPF_JEQ, value, remainingCount+len(otherwise), 0))
	}
	return slices.Concat(program, otherwise, then)
}

// IfEqual is IfOneOf with a single value.
func (f Field) IfEqual(value uint32, then, otherwise Program) Program {
	return f.IfOneOf([]uint32{value}, then, otherwise)
}

// IfAnySet returns a program that runs then if any bit of mask is set in f, and otherwise if none is.
func (f Field) IfAnySet(mask uint32, then, otherwise Program) Program {
	return slices.Concat(Program{loadField(f), jumpIf(unix.BPF_JSET, mask, len(otherwise), 0)}, otherwise, then)
}

// Rules maps a system call number to the program that decides its action.
type Rules map[uint32]Program

// Compile joins rules into one filter. A system call without a rule fails with ENOSYS, for which programs already
// have fallbacks. A system call of another architecture kills the process.
func Compile(architecture uint32, rules Rules) Program {
	filter := Program{loadField(architectureField), jumpIf(unix.BPF_JEQ, architecture, 1, 0)}
	filter = slices.Concat(filter, returnAction(unix.SECCOMP_RET_KILL_PROCESS), Program{loadField(numberField)})
	// The kernel caches an unconditional Allow and skips the filter for it. Conditional rules always require the
	// linear search, so they come first.
	compareLongestFirst := func(a, b uint32) int { return cmp.Or(len(rules[b])-len(rules[a]), cmp.Compare(a, b)) }
	for _, number := range slices.SortedFunc(maps.Keys(rules), compareLongestFirst) {
		filter = append(filter, jumpIf(unix.BPF_JEQ, number, 0, len(rules[number])))
		filter = append(filter, rules[number]...)
	}
	return append(filter, ReturnErrno(unix.ENOSYS)...)
}

func returnAction(action uint32) Program {
	return Program{{Code: unix.BPF_RET | unix.BPF_K, K: action}}
}

func loadField(field Field) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: uint32(field)}
}

// jumpIf compares the accumulator with value, and skips trueOffset or falseOffset instructions.
func jumpIf(comparison uint16, value uint32, trueOffset, falseOffset int) unix.SockFilter {
	if max(trueOffset, falseOffset) > math.MaxUint8 {
		panic("bug: a BPF jump offset exceeds 255")
	}
	return unix.SockFilter{
		Code: unix.BPF_JMP | comparison | unix.BPF_K,
		K:    value,
		Jt:   uint8(trueOffset),
		Jf:   uint8(falseOffset),
	}
}
