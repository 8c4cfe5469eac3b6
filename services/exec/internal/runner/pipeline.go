package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"github.com/azshelter/azshelter/services/exec/internal/cmdline"
	"github.com/azshelter/azshelter/services/exec/internal/process"
)

// A stage that cannot start gets the exit code that a shell would give it. The other stages still run.
const (
	exitCannotRedirect = 1
	exitCannotRun      = 126
	exitNotFound       = 127
)

// Exit code 1 is a result, such as grep's "no match". Programs report errors with 2 or more.
const minFailureExitCode = 2

// stdio is the standard streams of a process.
type stdio struct{ stdin, stdout, stderr *os.File }

// startPipeline starts every stage of pipeline. The returned channel receives the last stage's exit code once all
// stages have exited.
func (e *execution) startPipeline(ctx context.Context, pipeline cmdline.Pipeline, callStdio stdio) <-chan int {
	var waitFuncs []func() int
	targets := &targetSet{command: &e.Command, pipeline: pipeline}
	hasStageFailed := make([]bool, len(pipeline.Stages))
	nextStdin := callStdio.stdin
	for i, stage := range pipeline.Stages {
		stageStdio := stdio{nextStdin, callStdio.stdout, callStdio.stderr}
		var pipeErr error
		if i < len(pipeline.Stages)-1 {
			nextStdin, stageStdio.stdout, pipeErr = os.Pipe()
		}
		if pipeErr != nil {
			failure := newStartFailure(exitCannotRun, "Failed to create process: %v", pipeErr)
			waitFuncs = append(waitFuncs, func() int { return failure.writeMessage(callStdio.stderr) })
		} else {
			wait, failure := e.startStage(stage, i, stageStdio, targets)
			waitFuncs = append(waitFuncs, func() int {
				if failure != nil {
					hasStageFailed[i] = true
					return failure.writeMessage(callStdio.stderr)
				}
				exitCode := wait()
				// A stage that is killed may trap the signal and exit with 0.
				hasStageFailed[i] = exitCode >= minFailureExitCode || ctx.Err() != nil
				return exitCode
			})
		}
		// The stage has its own descriptors for the pipes. Leaving these open would prevent EOF and SIGPIPE.
		if stageStdio.stdin != callStdio.stdin {
			stageStdio.stdin.Close()
		}
		if pipeErr != nil {
			break
		}
		if stageStdio.stdout != callStdio.stdout {
			stageStdio.stdout.Close()
		}
	}
	result := make(chan int, 1)
	go func() {
		exitCode := waitForStages(waitFuncs)
		preserved, err := targets.finalize(hasStageFailed)
		e.Preserved = append(e.Preserved, preserved...)
		if err != nil {
			fmt.Fprintf(callStdio.stderr, "Failed to write output file: %v\n", err)
			exitCode = max(exitCode, exitCannotRedirect)
		}
		result <- exitCode
	}()
	return result
}

// waitForStages calls waitFuncs concurrently, so that no stage remains a zombie while another runs.
func waitForStages(waitFuncs []func() int) (lastExitCode int) {
	lastIndex := len(waitFuncs) - 1
	var earlierStages sync.WaitGroup
	for _, wait := range waitFuncs[:lastIndex] {
		earlierStages.Go(func() { wait() })
	}
	lastExitCode = waitFuncs[lastIndex]()
	earlierStages.Wait()
	return lastExitCode
}

// startStage applies the redirections of stage to stageStdio from left to right, and starts its program.
func (e *execution) startStage(
	stage cmdline.Stage, stageIndex int, stageStdio stdio, targets *targetSet,
) (wait func() int, _ *startFailure) {
	for _, redirection := range stage.Redirections {
		stream := &stageStdio.stdout
		if redirection.Operator.IsStderr() {
			stream = &stageStdio.stderr
		}
		switch {
		case redirection.Operator == cmdline.Input:
			file, err := e.Files.Open(redirection.Path, os.O_RDONLY, 0)
			if err != nil {
				return nil, newStartFailure(exitCannotRedirect, "Failed to open input file: %v", err)
			}
			defer file.Close()
			stageStdio.stdin = file
		case redirection.Path == cmdline.Stdout:
			*stream = stageStdio.stdout
		case redirection.Path == cmdline.Stderr:
			*stream = stageStdio.stderr
		default:
			file, isTarget, err := targets.openOutput(redirection, stageIndex)
			if err != nil {
				return nil, newStartFailure(exitCannotRedirect, "Failed to open output file: %v", err)
			}
			if !isTarget {
				defer file.Close()
			}
			*stream = file
		}
	}
	name := stage.Args[0]
	program := e.Programs[name]
	wait, err := program.Group.Start(process.Spec{
		Path:      program.Path,
		Args:      stage.Args,
		Env:       program.Env,
		Directory: e.Directory,
		Stdin:     stageStdio.stdin,
		Stdout:    stageStdio.stdout,
		Stderr:    stageStdio.stderr,
	})
	switch {
	case err == nil:
		return wait, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, newStartFailure(exitNotFound, "Failed to create process: %s: %v", name, err)
	case errors.Is(err, syscall.ENOEXEC):
		return nil, newStartFailure(exitCannotRun, "Failed to create process: %s: %v. A script needs a #! line.", name, err)
	}
	return nil, newStartFailure(exitCannotRun, "Failed to create process: %s: %v", name, err)
}

// startFailure describes why a stage could not start.
type startFailure struct {
	exitCode int
	message  string
}

func newStartFailure(exitCode int, format string, args ...any) *startFailure {
	return &startFailure{exitCode: exitCode, message: fmt.Sprintf(format, args...)}
}

// writeMessage replaces the stage's wait function, so that a write to a full pipe cannot block the timeout. stderr is
// the call's and not the stage's, because the message must not overwrite the target of a redirection.
func (f *startFailure) writeMessage(stderr *os.File) (exitCode int) {
	fmt.Fprintln(stderr, f.message)
	return f.exitCode
}
