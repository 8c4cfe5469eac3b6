package call

import (
	"context"
	"errors"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/azshelter/azshelter/internal/output"
	"github.com/azshelter/azshelter/internal/panics"
	"github.com/azshelter/azshelter/services/exec/internal/authorize"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/runner"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
)

// stderrSampleBytes is how much of stderr is searched for sandbox denials.
const stderrSampleBytes = 16 << 10

// ErrServiceStopping is the cause to pass to [Call.Cancel] when the service shuts down.
var ErrServiceStopping = errors.New("the service is stopping")

var errTimedOut = errors.New("the command timed out")

// Streams is the standard streams of a command, and the signals to send to it. Stdin and Signals may be nil.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Signals        <-chan syscall.Signal
}

// Result is how a command ended.
type Result struct {
	Duration time.Duration
	// ExitCode is nil if HasTimedOut or ExceededLimit is set.
	ExitCode      *int32
	HasTimedOut   bool
	ExceededLimit sandbox.Limit
	// Notes are diagnostics for the caller.
	Notes       []string
	OutputFiles []authorize.File
}

// Run runs the prepared command, and returns when its processes have exited and its output is written. source selects
// the setting names in the result's notes.
func (c *Call) Run(streams Streams, source setting.Source) (*Result, error) {
	timer := time.AfterFunc(c.plan.Timeout, func() { c.cancel(errTimedOut) })
	defer timer.Stop()

	command := c.command
	c.command.Groups = nil // runner.Run closes them.
	stderrSample := &output.Buffer{Limit: stderrSampleBytes}
	stdoutSample := &output.Buffer{Limit: stderrSampleBytes}
	command.Files = c.files
	command.Signals = streams.Signals
	command.Stdin = streams.Stdin
	command.Stdout = streams.Stdout
	command.Stderr = io.MultiWriter(stderrSample, streams.Stderr)
	if command.CommandList.HasStderrOnStdout() {
		command.Stdout = io.MultiWriter(stdoutSample, streams.Stdout)
	}

	startTime := time.Now()
	outcome, err := runner.Run(c.ctx, command)
	if err != nil {
		return nil, errcode.Internal.Rejectf("Failed to create process: %v.", err)
	}
	result := &Result{Duration: time.Since(startTime)}
	if err := c.setExitStatus(result, outcome, source); err != nil {
		return nil, err
	}
	result.Notes = append(result.Notes, formatPreservedTargetNotes(outcome.Preserved)...)
	if c.support.IsEnabled() {
		stderr, _ := stderrSample.Result()
		redirectedStderr, _ := stdoutSample.Result()
		result.Notes = append(result.Notes, c.explainDenials(outcome, slices.Concat(stderr, redirectedStderr), source)...)
	}
	c.readOutputFiles(result)
	return result, nil
}

// setExitStatus records in result why the command ended. It returns an error if the call was interrupted.
func (c *Call) setExitStatus(result *Result, outcome runner.Outcome, source setting.Source) error {
	cause := context.Cause(c.ctx)
	limitErr, isOverLimit := errors.AsType[sandbox.LimitError](cause)
	switch {
	case errors.Is(cause, panics.ErrPanicked):
		return panics.ErrPanicked
	case isOverLimit:
		result.ExceededLimit = limitErr.Limit
		result.Notes = []string{formatLimitNote(limitErr.Limit, c.plan.Policy.Limits, source)}
	case !outcome.IsKilled:
		result.ExitCode = new(int32(outcome.ExitCode))
	case errors.Is(cause, errTimedOut):
		result.HasTimedOut = true
		result.Notes = []string{formatTimeoutNote(c.plan)}
	default:
		return newInterruptedError(cause)
	}
	return nil
}

func newInterruptedError(cause error) error {
	measurementErr, isUnmeasured := errors.AsType[sandbox.MeasurementError](cause)
	switch {
	case isUnmeasured:
		return errcode.Internal.Failf("The command was killed because its limits could not be enforced: %v.", measurementErr)
	case errors.Is(cause, ErrServiceStopping):
		return errcode.Stopping.Failf("The service is stopping, and killed the command.")
	case errors.Is(cause, context.DeadlineExceeded):
		return errcode.DeadlineExceeded.Failf("The call's deadline passed, so the command was killed.")
	}
	return errcode.Cancelled.Failf("The call was cancelled, so the command was killed.")
}
