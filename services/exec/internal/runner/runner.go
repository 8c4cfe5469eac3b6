// Package runner executes a validated command list. It connects stages with pipes, applies redirections and the
// operators &&, || and ;, and ensures that no process keeps running afterwards.
package runner

import (
	"context"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/azshelter/azshelter/services/exec/internal/cmdline"
	"github.com/azshelter/azshelter/services/exec/internal/process"
)

// killDelay is the time between SIGTERM and SIGKILL. It is enough for git to remove its lock file.
const killDelay = 500 * time.Millisecond

// Program describes how to start the stages that have one program name.
type Program struct {
	Path  string
	Env   []string
	Group process.Group
}

// Command is the input of Run.
type Command struct {
	CommandList cmdline.CommandList
	Directory   string
	// Programs has an entry for Args[0] of every stage.
	Programs map[string]Program
	// Groups contains each distinct Group of Programs once. Run closes them.
	Groups []process.Group
	// Files opens the files that redirections name. Its errors are written to Stderr.
	Files FileOpener
	// MaxDeferredBytes limits the output that replaces a file's content when its pipeline ends.
	MaxDeferredBytes int64

	// Stdin may be nil. Run does not wait for a Read that is in progress.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Signals are forwarded to every process. It may be nil.
	Signals <-chan syscall.Signal
}

// Outcome is the result of Run.
type Outcome struct {
	// IsKilled means that the context was done before the command exited. ExitCode is then undefined.
	IsKilled bool
	ExitCode int
	Denials  []process.Denial
	// Preserved lists the redirections whose files kept their content, because the stage failed without writing.
	Preserved []cmdline.Redirection
}

// Run executes command, and returns when its processes have exited and their output has been written. An error means
// that no process was started.
func Run(ctx context.Context, command Command) (Outcome, error) {
	e := execution{Command: command}
	closeGroups := sync.OnceFunc(e.closeGroups)
	defer closeGroups() // No process may keep running after an error or a panic.
	streams, err := openStreams(command)
	if err != nil {
		return Outcome{}, err
	}
	for _, pipeline := range command.CommandList {
		e.IsKilled = ctx.Err() != nil
		if e.IsKilled {
			break
		}
		if !pipeline.ShouldRunAfter(e.ExitCode) {
			continue
		}
		result := e.startPipeline(ctx, pipeline, streams.stdio)
		if shouldContinue := e.waitForPipeline(ctx, result); !shouldContinue {
			break
		}
	}
	streams.drainAndClose(ctx, closeGroups)
	return e.Outcome, nil
}

// execution is the state of one call to Run.
type execution struct {
	Command
	Outcome
}

// waitForPipeline receives an exit code from result. Meanwhile it forwards e.Signals, and sends SIGTERM and then
// SIGKILL when ctx is done. It reports whether the rest of the command list should run.
func (e *execution) waitForPipeline(ctx context.Context, result <-chan int) (shouldContinue bool) {
	hasForwardedSignal := false
	done := ctx.Done()
	var killTimer <-chan time.Time
	for {
		select {
		case exitCode := <-result:
			e.ExitCode = exitCode
			// An exceeded limit cancels ctx and kills the processes together, so this case can precede <-done.
			e.IsKilled = ctx.Err() != nil
			// As in a shell, a pipeline that the caller's signal terminates also aborts the rest of the list.
			return !e.IsKilled && (!hasForwardedSignal || exitCode <= process.SignalExitCodeBase)
		case signal := <-e.Signals:
			hasForwardedSignal = true
			e.signalGroups(signal)
		case <-done:
			done = nil
			killTimer = time.After(killDelay)
			e.signalGroups(syscall.SIGTERM)
		case <-killTimer:
			e.signalGroups(syscall.SIGKILL)
		}
	}
}

func (e *execution) signalGroups(signal syscall.Signal) {
	for _, group := range e.Groups {
		group.Signal(signal)
	}
}

func (e *execution) closeGroups() {
	if e.IsKilled {
		// Close then gives the remaining processes no grace period, and reports no OrphanKilled denial.
		e.signalGroups(syscall.SIGKILL)
	}
	for _, group := range e.Groups {
		e.Denials = append(e.Denials, group.Close()...)
	}
}
