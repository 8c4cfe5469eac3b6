//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/azshelter/azshelter/internal/rpcerror"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/test/harness"
)

// outcome is the execution state that was reported to the caller. Any outcome other than completed is
// acceptable only if a backend was killed or had reached its concurrency limit.
type outcome string

const (
	completed        outcome = "completed"
	notExecuted      outcome = "did not run"
	busy             outcome = "busy"
	executionUnknown outcome = "may have run"
)

// validCaller sends valid commands. Each writes its unique name to the caller's execution log and to stdout.
type validCaller struct {
	caller
	isCloudShellUser bool
	outcomes         map[string]outcome // keyed by command name
}

// transport runs a script. It returns an error for any failure that a killed or busy backend does not explain.
type transport func(ctx context.Context, c caller, script string) (stdout string, _ outcome, _ error)

func (v *validCaller) sendCommandOverRandomTransport(ctx context.Context) error {
	transports := []transport{runOverGRPC, runOverMCP}
	if v.isCloudShellUser {
		transports = append(transports, runInCloudShell)
	}
	return v.sendCommand(ctx, transports[rand.N(len(transports))])
}

func (v *validCaller) sendCommand(ctx context.Context, run transport) error {
	name := fmt.Sprint(v.key, ".", len(v.outcomes))
	stdout, outcome, err := run(ctx, v.caller, fmt.Sprintf("echo %s >>executions-%s; echo %[1]s", name, v.key))
	v.outcomes[name] = outcome
	if err == nil && outcome == completed && stdout != name+"\n" {
		return fmt.Errorf("command %s printed %q", name, stdout)
	}
	return err
}

// checkExecutionLogs compares each reported outcome with the number of times that the command was executed.
func (v *validCaller) checkExecutionLogs(ctx context.Context) error {
	// The glob would also match another caller's log if the sandbox exposed it.
	logs, _, err := runOverGRPC(ctx, v.caller, "cat executions-*")
	if err == nil && v.isCloudShellUser {
		var cloudShellLog string
		cloudShellLog, _, err = runInCloudShell(ctx, v.caller, "cat executions-"+v.key)
		logs += cloudShellLog
	}
	if err != nil {
		return err
	}
	runCounts := map[string]int{}
	for name := range strings.FieldsSeq(logs) {
		runCounts[name]++
		if v.outcomes[name] == "" {
			return fmt.Errorf("the execution logs of %s contain %s, which it did not send", v.key, name)
		}
	}
	for name, reported := range v.outcomes {
		runCount := runCounts[name]
		isRejected := reported == notExecuted || reported == busy
		if runCount > 1 || reported == completed && runCount == 0 || isRejected && runCount > 0 {
			return fmt.Errorf("command %s ran %d times, but its reported outcome was %q", name, runCount, reported)
		}
	}
	return nil
}

func runOverGRPC(ctx context.Context, c caller, script string) (string, outcome, error) {
	ctx, cancel := c.newAuthenticatedContext(ctx, harness.Timeout)
	defer cancel()
	response, err := c.exec.Run(ctx, &execv1.RunRequest{Command: []string{"sh", "-c", script}})
	_, executionState := rpcerror.ParseErrorInfo(err)
	switch {
	case isBusy(status.Convert(err).Message()):
		return "", busy, nil
	case status.Code(err) != codes.Unavailable:
		return string(response.GetStdout()), completed, err
	case executionState == rpcerror.NotExecuted:
		return "", notExecuted, nil
	}
	return "", executionUnknown, nil
}

func runOverMCP(ctx context.Context, c caller, script string) (string, outcome, error) {
	return classifyOutcome(c.mcp.Call(ctx, "shell_execute", harness.Args{"command": []string{"sh", "-c", script}}))
}

func runInCloudShell(ctx context.Context, c caller, script string) (string, outcome, error) {
	return classifyOutcome(c.mcp.Call(ctx, "azure_shell", harness.Args{"command": script, "timeout": 100}))
}

func isBusy(message string) bool { return strings.Contains(message, "AZSHELTER_MAX_CALLS") }

func classifyOutcome(result harness.Result, err error) (string, outcome, error) {
	text := result.Text()
	isUnavailable := strings.Contains(text, "(Unavailable)") || strings.Contains(text, "became available")
	switch {
	case err != nil || !result.IsError:
		return result.Stdout, completed, err
	case isBusy(text):
		return "", busy, nil
	case strings.Contains(text, "is not responding") && strings.Contains(text, string(notExecuted)):
		return "", notExecuted, nil
	case isUnavailable && strings.Contains(text, string(executionUnknown)):
		return "", executionUnknown, nil
	default:
		return "", executionUnknown, fmt.Errorf("a valid call failed: %s", text)
	}
}
