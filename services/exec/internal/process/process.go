// Package process defines Group, the interface through which the runner starts programs. Package sandbox has the
// confined implementation, and Unconfined is the one for systems without a sandbox.
package process

import (
	"os"
	"syscall"
)

// SignalExitCodeBase plus a signal's number is the exit code of a process that the signal terminated.
const SignalExitCodeBase = 128

// Devices lists the device files that every process may read and write.
var Devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// Spec describes one process to start.
type Spec struct {
	Path      string
	Args      []string
	Env       []string
	Directory string

	Stdin, Stdout, Stderr *os.File
	// PID, unless nil, receives the process ID once the process has started.
	PID *int
}

// Group is the processes of one call, including all their descendants.
type Group interface {
	// Start starts a process. wait blocks until it exits, and returns its exit code as [ExitCode] does.
	Start(Spec) (wait func() int, err error)
	// Signal sends a signal to every process. It may be called concurrently with wait.
	Signal(syscall.Signal)
	// Close kills the remaining processes and returns the operations that were denied. Call it once, after every
	// wait has returned.
	Close() []Denial
}

// ExitCode converts status to an exit code as a shell does, including for termination by a signal.
func ExitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return SignalExitCodeBase + int(status.Signal())
	}
	return status.ExitStatus()
}
