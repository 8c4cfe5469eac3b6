package toolrunner

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/gateway"
)

func newCallerJobs(t *testing.T) *CallerJobs {
	callerJobs := New(Config{OutputLimit: 8, FinishedJobTTL: time.Hour}).NewCallerJobs()
	t.Cleanup(callerJobs.Close)
	return callerJobs
}

// addJob adds a job without an exec stream, whose output and exit the test supplies.
func addJob(t *testing.T, callerJobs *CallerJobs) *Job {
	job := &Job{session: &gateway.Session{}, closeCtx: callerJobs.store.Context()}
	job.stored = callerJobs.store.NewJob("az", job)
	if err := callerJobs.store.Start(job.stored, func() {}); err != nil {
		t.Fatal(err)
	}
	return job
}

func TestRead_LostJobReturnsItsPartialOutput(t *testing.T) {
	callerJobs := newCallerJobs(t)
	withoutOutput := addJob(t, callerJobs)
	withoutOutput.finish(jobs.Exit{Err: withoutOutput.convertStreamError(io.ErrUnexpectedEOF)})
	if _, err := withoutOutput.Read(t.Context(), jobs.ReadOptions{}); errcode.GetCode(err) != errcode.JobLost {
		t.Errorf("a job without output returned %v, expected JobLost", err)
	}

	job := addJob(t, callerJobs)
	job.stored.AppendStdout([]byte("half"))
	job.finish(jobs.Exit{Err: job.convertStreamError(io.ErrUnexpectedEOF)})
	for _, offset := range []*int64{nil, new(int64)} {
		result, err := job.Read(t.Context(), jobs.ReadOptions{Offset: offset})
		if err != nil || string(result.Stdout.Head) != "half" || result.IsRunning || result.ExitCode != nil ||
			!strings.Contains(result.Notice, operationMayContinueMessage) {
			t.Errorf("got %+v, %v", result, err)
		}
	}
	if errcode.GetCode(job.Err()) != errcode.JobLost {
		t.Errorf("Err() = %v, expected JobLost for the audit log", job.Err())
	}
}

func TestFormatNotice_ReportsDiscardedOutput(t *testing.T) {
	notice := addJob(t, newCallerJobs(t)).formatNotice(jobs.Snapshot{IsOutputDiscarded: true})
	if !strings.Contains(notice, "not kept") || !strings.Contains(notice, "128 MiB") {
		t.Errorf("got %q", notice)
	}
}

func TestConvertStoreError_ReturnsTypedError(t *testing.T) {
	for err, expected := range map[error]errcode.Code{
		jobs.ErrClosed:        errcode.Stopping,
		jobs.ErrTooManyJobs:   errcode.TooManyJobs,
		jobs.ErrNotFound:      errcode.JobNotFound,
		jobs.ErrOtherInstance: errcode.JobLost,
	} {
		if actual := errcode.GetCode(convertStoreError(err, "az-id")); actual != expected {
			t.Errorf("%v: got %v, expected %v", err, actual, expected)
		}
	}
}

func TestDetach_RequestsCallbackOnlyForRunningJob(t *testing.T) {
	callerJobs := newCallerJobs(t)
	running := addJob(t, callerJobs)
	if !running.Detach() || !running.finish(jobs.Exit{}) {
		t.Error("a running job was not detached")
	}
	finished := addJob(t, callerJobs)
	if finished.finish(jobs.Exit{}) || finished.Detach() {
		t.Error("a finished job was detached")
	}
}
