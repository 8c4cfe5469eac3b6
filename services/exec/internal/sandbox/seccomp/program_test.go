//go:build linux

package seccomp

import (
	"encoding/binary"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

const testArchitecture = unix.AUDIT_ARCH_X86_64

// evaluateFilter interprets filter on a struct seccomp_data, and returns its action.
func evaluateFilter(t *testing.T, filter Program, architecture, number uint32, args [6]uint64) uint32 {
	t.Helper()
	data := binary.LittleEndian.AppendUint32(nil, number)
	data = binary.LittleEndian.AppendUint32(data, architecture)
	data = binary.LittleEndian.AppendUint64(data, 0) // instruction_pointer
	for _, arg := range args {
		data = binary.LittleEndian.AppendUint64(data, arg)
	}
	var accumulator uint32
	for index := 0; index < len(filter); index++ {
		instruction := filter[index]
		var isTrue bool
		switch instruction.Code {
		case unix.BPF_RET | unix.BPF_K:
			return instruction.K
		case unix.BPF_LD | unix.BPF_W | unix.BPF_ABS:
			accumulator = binary.LittleEndian.Uint32(data[instruction.K:])
			continue
		case unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K:
			isTrue = accumulator == instruction.K
		case unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K:
			isTrue = accumulator&instruction.K != 0
		default:
			t.Fatalf("unknown opcode %#x", instruction.Code)
		}
		if isTrue {
			index += int(instruction.Jt)
		} else {
			index += int(instruction.Jf)
		}
	}
	t.Fatal("the filter ended without a return instruction")
	return 0
}

func TestCompile_SelectsActionByNumberAndArguments(t *testing.T) {
	const (
		allowed  = unix.SECCOMP_RET_ALLOW
		notified = unix.SECCOMP_RET_USER_NOTIF
		denied   = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	)
	deny := ReturnErrno(unix.EPERM)
	filter := Compile(testArchitecture, Rules{
		1: Allow,
		2: ReturnSuccess,
		3: Arg(1).IfOneOf([]uint32{10, 20, 30}, Allow, deny),
		4: Arg(0).IfAnySet(0b110, Arg(5).IfEqual(7, Notify, Allow), Arg(2).IfEqual(8, Allow, deny)),
		5: Arg(0).High().IfEqual(9, Allow, deny),
	})
	for _, test := range []struct {
		name     string
		number   uint32
		args     [6]uint64
		expected uint32
	}{
		{"unconditional", 1, [6]uint64{}, allowed},
		{"errno 0", 2, [6]uint64{}, unix.SECCOMP_RET_ERRNO},
		{"first value", 3, [6]uint64{1: 10}, allowed},
		{"middle value", 3, [6]uint64{1: 20}, allowed},
		{"last value", 3, [6]uint64{1: 30}, allowed},
		{"no value", 3, [6]uint64{0: 10, 1: 1}, denied},
		{"high bits ignored", 3, [6]uint64{1: 1<<32 | 10}, allowed},
		{"bit set, nested match", 4, [6]uint64{0: 0b010, 5: 7}, notified},
		{"bit set, nested mismatch", 4, [6]uint64{0: 0b100}, allowed},
		{"no bit set, nested match", 4, [6]uint64{0: 0b001, 2: 8}, allowed},
		{"no bit set, nested mismatch", 4, [6]uint64{0: 0b001, 5: 7}, denied},
		{"high bits match", 5, [6]uint64{0: 9 << 32}, allowed},
		{"low bits ignored", 5, [6]uint64{0: 9}, denied},
		{"no rule", 6, [6]uint64{}, unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{"x32 number", 1<<30 | 1, [6]uint64{}, unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
	} {
		if action := evaluateFilter(t, filter, testArchitecture, test.number, test.args); action != test.expected {
			t.Errorf("%s: action = %#x, expected %#x", test.name, action, test.expected)
		}
	}
}

func TestCompile_KillsProcessOfOtherArchitecture(t *testing.T) {
	filter := Compile(testArchitecture, Rules{1: Allow})
	if action := evaluateFilter(t, filter, unix.AUDIT_ARCH_I386, 1, [6]uint64{}); action != unix.SECCOMP_RET_KILL_PROCESS {
		t.Errorf("action = %#x, expected SECCOMP_RET_KILL_PROCESS", action)
	}
}

func TestIfAnySet_PanicsWhenJumpOffsetOverflows(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("expected a panic for a jump over 256 instructions")
		}
	}()
	Arg(0).IfAnySet(1, Allow, slices.Repeat(Allow, 256))
}
