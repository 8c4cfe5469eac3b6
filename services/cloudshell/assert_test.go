//go:build linux

package cloudshell_test

import (
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/azshelter/azshelter/internal/rpcerror"
	pb "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

// jobOutcome is the comparable part of a finished job's result.
type jobOutcome struct {
	Stdout, Stderr string
	Code           int32
	Notice         string
}

func newJobOutcome(result *pb.JobResult) jobOutcome {
	return jobOutcome{string(result.GetStdout()), string(result.GetStderr()), result.GetExitCode(), result.GetNotice()}
}

func (f *fixture) assertResult(result *pb.JobResult, expected jobOutcome) {
	f.t.Helper()
	if result.GetRunning() || result.ExitCode == nil {
		f.t.Errorf("the job has no exit code: %.500v", result)
	} else if diff := cmp.Diff(expected, newJobOutcome(result)); diff != "" {
		f.t.Errorf("result (-expected +got):\n%.2000s", diff)
	}
}

func (f *fixture) assertError(err error, code errcode.Code, state rpcerror.ExecutionState, phrase string) {
	f.t.Helper()
	_, gotState := rpcerror.ParseErrorInfo(err)
	if err == nil || errcode.GetCode(err) != code || gotState != state {
		f.t.Errorf("got %v (%v, ran %s), expected %v, ran %s", err, errcode.GetCode(err), gotState, code, state)
	}
	f.assertContains(errcode.Message(err), phrase)
}

func (f *fixture) assertContains(text, phrase string) {
	f.t.Helper()
	if !strings.Contains(text, phrase) {
		f.t.Errorf("%q does not contain %q", text, phrase)
	}
}

func (f *fixture) waitUntil(description string, condition func() bool) {
	f.t.Helper()
	deadline := time.Now().Add(testTimeout)
	for !condition() {
		if time.Now().After(deadline) {
			f.t.Fatalf("timed out waiting until %s", description)
		}
		time.Sleep(10 * time.Millisecond)
	}
}
