//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/landlock"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/seccomp"
)

// The self-tests execute the service's own binary, which is the only program that exists on every system.
const selfTestProgram = "/proc/self/exe"

var selfTestArgs = []string{"azshelter", "--help"}

// Probe prepares this process to run sandboxes, and tests that they work. It returns the Landlock ABI to use, which
// is at most maxABI.
func Probe(maxABI int) (abi int, err error) {
	kernelABI, err := landlock.DetectABI()
	if err != nil {
		return 0, err
	}
	abi = min(kernelABI, maxABI)
	if abi < 1 {
		return 0, errors.New("AZSHELTER_LANDLOCK_ABI=0 disables Landlock")
	}
	selfPID, _ := os.Readlink("/proc/self")
	if errProcfsUnavailable != nil || selfPID != strconv.Itoa(os.Getpid()) {
		return 0, errors.New("/proc is not mounted or belongs to another PID namespace")
	}
	// A launcher shares the service's memory and its processes' Landlock domain, so only PR_SET_DUMPABLE prevents
	// them from opening the launcher's /proc/TID/mem.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("clearing PR_SET_DUMPABLE: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("setting PR_SET_CHILD_SUBREAPER: %w", err)
	}
	// Commands must not inherit the descriptors that the service inherited from its parent.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return 0, fmt.Errorf("setting close-on-exec with close_range: %w", err)
	}
	if err := runSelfTest(Rules{}, abi, checkDenials); err != nil {
		return 0, err
	}
	return abi, runSelfTest(Rules{Read: paths.Set{"/"}, Build: true}, abi, checkPtraceAccess)
}

// runSelfTest calls check with a group in a temporary sandbox.
func runSelfTest(rules Rules, abi int, check func(*group) error) error {
	sandbox, err := New(rules, Limits{ProcessCount: 1 << 10, MemoryBytes: math.MaxInt64, DiskBytes: math.MaxInt64}, abi)
	if err != nil {
		return err
	}
	defer sandbox.Close()
	l, err := sandbox.acquireLauncher()
	if err != nil {
		return err
	}
	g := l.openGroup(func(error) {}, nil)
	defer g.Close()
	return check(g)
}

// checkDenials verifies that Landlock, the filter and the supervisor each deny an operation in a sandbox with empty
// Rules. None of the operations would cause damage if it succeeded.
func checkDenials(g *group) error {
	// fchown takes a descriptor. The supervisor may be unable to read a path argument from the service's own memory,
	// which is not dumpable.
	rootFD, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(rootFD)
	var failures []error
	expectErrno := func(operation string, actual error, expected unix.Errno) {
		if !errors.Is(actual, expected) {
			failure := fmt.Errorf("self-test: %s returned %s, expected %q", operation, fmt.Sprint(actual), expected.Error())
			failures = append(failures, failure)
		}
	}
	g.launcher.runTask(func() {
		_, err := os.ReadDir("/")
		expectErrno("listing /", err, unix.EACCES)
		_, err = syscall.ForkExec(selfTestProgram, selfTestArgs, nil)
		expectErrno("execve", err, unix.EACCES)
		_, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
		expectErrno("socketpair with SOCK_DGRAM", err, unix.EACCES)
		expectErrno("fchown of /", unix.Fchown(rootFD, -1, -1), unix.EACCES)
		// unix.Kill uses RawSyscall, which could deadlock with the supervisor as described at launcher.forkExec.
		_, _, errno := unix.Syscall(unix.SYS_KILL, uintptr(os.Getpid()), 0, 0)
		expectErrno("kill of the service", errno, unix.EPERM)
	})
	return errors.Join(failures...)
}

// checkPtraceAccess starts a process and verifies that the supervisor may read its memory, which Yama or a container's
// security profile can deny.
func checkPtraceAccess(g *group) error {
	// An exited process has no memory, so this one must block, on a write to a full pipe.
	reader, writer, err := createFullPipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	defer writer.Close()
	wait, err := g.Start(process.Spec{Path: selfTestProgram, Args: selfTestArgs, Stdin: writer, Stdout: writer, Stderr: writer})
	if err != nil {
		return fmt.Errorf("starting a sandboxed process: %w", err)
	}
	defer wait()
	defer g.Signal(unix.SIGKILL)
	g.mu.Lock()
	defer g.mu.Unlock()
	for pid := range g.processGroups {
		request := seccomp.Request{ThreadID: uint32(pid)}
		// Address 0 is never mapped, so EFAULT means that access was granted.
		if _, err := request.ReadPath(0); errors.Is(err, os.ErrPermission) {
			return fmt.Errorf("reading a child process's memory: %w; kernel.yama.ptrace_scope must be 0 or 1", err)
		}
	}
	return nil
}

func createFullPipe() (reader, writer *os.File, err error) {
	reader, writer, err = os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	capacity, err := unix.FcntlInt(writer.Fd(), unix.F_GETPIPE_SZ, 0)
	if err == nil {
		_, err = writer.Write(make([]byte, capacity))
	}
	if err != nil {
		return nil, nil, errors.Join(err, reader.Close(), writer.Close())
	}
	return reader, writer, nil
}
