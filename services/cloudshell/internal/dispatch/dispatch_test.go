package dispatch

import (
	"errors"
	"net/http"
	"testing"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/internal/output"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/timing"
)

// newDispatcher returns a Dispatcher without a credential. No test in this file reaches the network.
func newDispatcher(t *testing.T) *Dispatcher {
	dispatcher := New(Config{Transport: &http.Transport{}, Timing: timing.Default()})
	t.Cleanup(dispatcher.Close)
	return dispatcher
}

func newLocalCall(profile policy.Profile) *admission.Call {
	return &admission.Call{Caller: auth.Local, Profile: &profile}
}

func TestNewCall_RejectsProfileWithoutAzureAccess(t *testing.T) {
	dispatcher := newDispatcher(t)
	_, _, err := dispatcher.NewCall(t.Context(), newLocalCall(policy.Profile{}))
	if errcode.GetCode(err) != errcode.AzureNotAllowed || dispatcher.CallerCount() != 0 {
		t.Errorf("got %v and the state of %d callers, expected AzureNotAllowed and none", err, dispatcher.CallerCount())
	}
}

func TestNewCall_FailsAfterClose(t *testing.T) {
	dispatcher := newDispatcher(t)
	dispatcher.Close()
	_, _, err := dispatcher.NewCall(t.Context(), newLocalCall(policy.Profile{Azure: policy.AzureFull}))
	if !errors.Is(err, errcode.ErrStopping) {
		t.Errorf("got %v, expected %v", err, errcode.ErrStopping)
	}
}

func TestReadJob_SelectsBackendByID(t *testing.T) {
	call, release, err := newDispatcher(t).NewCall(t.Context(), newLocalCall(policy.Profile{Azure: policy.AzureRead}))
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	for id, expected := range map[string]errcode.Code{
		"az-000000-aaaaaaaaaa": errcode.JobLost,
		"aaaaaa-aaaaaaaaaa":    errcode.AzureNotAllowed,
		"malformed":            errcode.JobNotFound,
	} {
		if _, err := call.ReadJob(t.Context(), id, jobs.ReadOptions{}); errcode.GetCode(err) != expected {
			t.Errorf("%s: got %v, expected %v", id, err, expected)
		}
	}
}

func TestUsesSandbox_DependsOnAccessAndIdentity(t *testing.T) {
	dispatcher := newDispatcher(t)
	for profile, expected := range map[*policy.Profile]bool{
		{Azure: policy.AzureFull}:                           false,
		{Azure: policy.AzureRead}:                           true,
		{Azure: policy.AzureFull, AzureIdentity: "service"}: true,
	} {
		if actual := dispatcher.UsesSandbox(profile); actual != expected {
			t.Errorf("%+v: got %t, expected %t", profile, actual, expected)
		}
	}
}

func TestRecordResult_CountsOmittedBytes(t *testing.T) {
	var record audit.Record
	stdout := output.Excerpt{Head: []byte("ab"), Tail: []byte("c"), Omitted: 10}
	recordResult(&record, &jobs.Result{ID: "job", IsRunning: true, Stdout: stdout})
	if record.Job != "job" || record.StdoutBytes != 13 || record.Outcome != audit.Running {
		t.Errorf("got %+v", record)
	}
}
