//go:build linux && (amd64 || arm64)

package sandbox

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/seccomp"
)

// launcher is a restricted OS thread that starts processes. Each launcher has its own supervisor.
type launcher struct {
	sandbox *Sandbox
	tasks   chan func()
	// setpgidSecret identifies the launcher's own setpgid to the filter; see forkExec.
	setpgidSecret uint32
	// activeGroup is the group that the supervisor attributes system calls to. It is nil while the launcher is idle.
	activeGroup atomic.Pointer[group]
	// serverGroup is the group of the launcher's ForkServer, or nil if it has none.
	serverGroup *group
}

// newLauncher starts the thread and its supervisor. The caller has locked sandbox.mu.
func newLauncher(sandbox *Sandbox) (*launcher, error) {
	// The global generator is ChaCha8, seeded by the operating system. The secret is never all zeros or all ones,
	// which is what zero or sign extension of an ordinary argument leaves in those bits.
	l := &launcher{sandbox: sandbox, tasks: make(chan func()), setpgidSecret: 1 + rand.Uint32N(1<<32-2)}
	restrictResult := make(chan error)
	runOnDisposableThread(func() {
		err := l.restrictThread()
		restrictResult <- err
		if err != nil {
			return
		}
		for task := range l.tasks {
			task()
		}
	})
	return l, <-restrictResult
}

// runOnDisposableThread starts task on an OS thread that exits when task returns. It does not wait for task.
func runOnDisposableThread(task func()) {
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			task()
			return
		}
		// The main thread cannot exit, and it represents the whole process to the kernel. Keep it locked until
		// another thread has started task.
		started := make(chan struct{})
		runOnDisposableThread(func() {
			close(started)
			task()
		})
		<-started
		runtime.UnlockOSThread()
	}()
}

// restrictThread irreversibly restricts the calling thread. The seccomp filter is installed last, because it would
// deny some of the earlier steps.
func (l *launcher) restrictThread() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("setting no_new_privs: %w", err)
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if err := l.sandbox.ruleset.RestrictThread(); err != nil {
		return err
	}
	// SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV requires Linux 5.19, which also introduced Landlock ABI 2.
	waitKillable := l.sandbox.abi >= 2
	listener, err := seccomp.Install(l.buildFilter(), waitKillable)
	if err != nil {
		return err
	}
	go l.runSupervisor(listener)
	return nil
}

// dropCapabilities keeps only the capabilities with which root accesses other users' files. Landlock and the supervisor
// restrict that access as for any user. Under no_new_privs, execve does not restore the dropped capabilities.
func dropCapabilities() error {
	const keptMask = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var current [2]unix.CapUserData
	if err := unix.Capget(&header, &current[0]); err != nil {
		return err
	}
	reduced := [2]unix.CapUserData{{Effective: current[0].Effective & keptMask, Permitted: current[0].Permitted & keptMask}}
	return unix.Capset(&header, &reduced[0])
}

// runTask runs task on the restricted thread and waits for it.
func (l *launcher) runTask(task func()) {
	done := make(chan struct{})
	l.tasks <- func() {
		task()
		close(done)
	}
	<-done
}

// forkExec starts a process as the leader of a new process group.
//
// The Go runtime cannot preempt this thread between vfork and execve. If a system call in that interval waited for the
// supervisor, a garbage collection would deadlock the service. The only such system call is setpgid(0, 0). The filter
// allows it when the high 32 bits of its pgid argument, which the kernel ignores, equal setpgidSecret.
func (l *launcher) forkExec(spec process.Spec) (pid, pidfd int, err error) {
	attr := &syscall.ProcAttr{
		Dir:   spec.Directory,
		Env:   spec.Env,
		Files: []uintptr{spec.Stdin.Fd(), spec.Stdout.Fd(), spec.Stderr.Fd()},
		Sys:   &syscall.SysProcAttr{Setpgid: true, Pgid: int(l.setpgidSecret) << 32, Pdeathsig: unix.SIGKILL, PidFD: &pidfd},
	}
	l.runTask(func() { pid, err = syscall.ForkExec(spec.Path, spec.Args, attr) })
	return pid, pidfd, err
}

// close makes the thread exit. The supervisor exits once no process uses the filter.
func (l *launcher) close() { close(l.tasks) }
