package jobs

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

type testJob = Job[struct{}]

func newStore() *Store[struct{}] {
	return &Store[struct{}]{IDPrefix: "test-", OutputLimit: 8, FinishedJobTTL: time.Hour}
}

func newCallerStore(t *testing.T, store *Store[struct{}]) *CallerStore[struct{}] {
	caller := store.NewCallerStore()
	t.Cleanup(caller.Close)
	return caller
}

// startJob adds a job whose output and exit the test supplies.
func startJob(caller *CallerStore[struct{}]) (*testJob, error) {
	job := caller.NewJob("command", struct{}{})
	return job, caller.Start(job, func() {})
}

func appendMebibytes(job *testJob, count int) {
	mebibyte := make([]byte, 1<<20)
	for range count {
		job.AppendStdout(mebibyte)
	}
}

func TestStore_LimitsOutputPerCaller(t *testing.T) {
	caller := newCallerStore(t, newStore())
	finished, _ := startJob(caller)
	appendMebibytes(finished, 1)
	finished.Finish(Exit{})

	large, _ := startJob(caller)
	appendMebibytes(large, 2*MaxCallerBytes>>20)
	large.AppendStderr([]byte("error"))
	snapshot := large.Snapshot(nil)
	result := snapshot.Result
	if result.Stdout.Omitted != MaxCallerBytes-8 || string(result.Stderr.Head) != "error" || !snapshot.IsOutputDiscarded {
		t.Errorf("got %+v", snapshot)
	}
	if _, err := caller.Find(finished.ID()); !errors.Is(err, ErrNotFound) {
		t.Errorf("the finished job was not evicted: %v", err)
	}
}

func TestStore_LimitsJobCountAndAge(t *testing.T) {
	store := newStore()
	caller := newCallerStore(t, store)
	for range 2 * MaxFinishedCount {
		job, _ := startJob(caller)
		job.Finish(Exit{})
	}
	if count := len(caller.List()); count != MaxFinishedCount {
		t.Errorf("%d finished jobs are retained, expected %d", count, MaxFinishedCount)
	}
	for range MaxRunningCount {
		if _, err := startJob(caller); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := startJob(caller); !errors.Is(err, ErrTooManyJobs) {
		t.Errorf("got %v, expected %v", err, ErrTooManyJobs)
	}
	store.FinishedJobTTL = -1
	if caller.DeleteExpired() || len(caller.List()) != MaxRunningCount {
		t.Errorf("%d jobs remain, expected the %d running jobs", len(caller.List()), MaxRunningCount)
	}
}

func TestStore_LimitsOutputOfAllCallers(t *testing.T) {
	store := newStore()
	startCallerWithOutput := func(mebibyteCount int) *testJob {
		job, _ := startJob(newCallerStore(t, store))
		appendMebibytes(job, mebibyteCount)
		return job
	}
	isRetained := func(job *testJob) bool { return len(job.caller.List()) == 1 }

	small := startCallerWithOutput(1)
	large := startCallerWithOutput(60)
	small.Finish(Exit{})
	large.Finish(Exit{})
	first := startCallerWithOutput(60)
	second := startCallerWithOutput(60)
	if !isRetained(small) || isRetained(large) {
		t.Errorf("the small job is retained: %t; the large job is retained: %t", isRetained(small), isRetained(large))
	}
	if byteCount := second.Snapshot(nil).StoredByteCount; byteCount != 60<<20 {
		t.Errorf("a running job has %d bytes, expected 60 MiB", byteCount)
	}
	last := startCallerWithOutput(20).Snapshot(nil)
	if last.StoredByteCount != 8<<20 || !last.IsOutputDiscarded || !isRetained(first) {
		t.Errorf("the last job is %+v", last)
	}
	first.caller.Close()
	if store.byteCount != 68<<20 {
		t.Errorf("%d bytes are counted after Close, expected 68 MiB", store.byteCount)
	}
}

func TestSnapshot_ReportsDiscardedOutputAsAGap(t *testing.T) {
	job, _ := startJob(newCallerStore(t, newStore()))
	job.stdout = stream{data: []byte("0123456789"), isEndDiscarded: true}
	job.stderr = stream{data: []byte("error"), isEndDiscarded: true}
	job.Finish(Exit{})

	result := job.Snapshot(nil).Result
	if !result.Stdout.IsTruncated() || !result.Stderr.IsTruncated() || len(result.Stderr.Head) != 5 {
		t.Errorf("got %+v, expected a gap in both streams", result)
	}
	// A page has 8 bytes, and only the last one reaches the discarded output.
	if _, gap := job.Snapshot(new(int64(0))).Result.Stdout.Join(); gap != nil {
		t.Errorf("the first page has the gap %+v", gap)
	}
	if _, gap := job.Snapshot(new(int64(8))).Result.Stdout.Join(); gap == nil || gap.Offset != 2 {
		t.Errorf("the last page has the gap %+v, expected one at offset 2", gap)
	}
}

func TestFind_DoesNotReturnAnotherCallersJob(t *testing.T) {
	store := newStore()
	job, _ := startJob(newCallerStore(t, store))
	for id, expected := range map[string]error{job.ID(): ErrNotFound, "other-id": ErrOtherInstance} {
		if _, err := newCallerStore(t, store).Find(id); !errors.Is(err, expected) {
			t.Errorf("Find(%q) returned %v, expected %v", id, err, expected)
		}
	}
}

func TestClose_StopsRunningJobsAndRejectsNewOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caller := newStore().NewCallerStore()
		job := caller.NewJob("command", struct{}{})
		_ = caller.Start(job, func() {
			<-caller.Context().Done()
			job.Finish(Exit{})
		})
		caller.Close()
		if _, err := startJob(caller); job.IsRunning() || !errors.Is(err, ErrClosed) {
			t.Errorf("the job is running: %t; Start returned %v", job.IsRunning(), err)
		}
	})
}

func TestWait_ReturnsOnFullPageFinishOrTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job, _ := startJob(newCallerStore(t, newStore()))
		expectWait := func(options ReadOptions, expected time.Duration) {
			t.Helper()
			startTime := time.Now()
			if err := job.Wait(t.Context(), options); err != nil || time.Since(startTime) != expected {
				t.Errorf("Wait returned %v after %s, expected nil after %s", err, time.Since(startTime), expected)
			}
		}
		time.AfterFunc(time.Second, func() { job.AppendStderr([]byte("12345678")) })
		expectWait(ReadOptions{Timeout: time.Minute, Offset: new(int64)}, time.Second)
		expectWait(ReadOptions{Timeout: time.Minute}, time.Minute)

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if err := job.Wait(ctx, ReadOptions{Timeout: time.Minute}); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, expected %v", err, context.Canceled)
		}
		time.AfterFunc(time.Second, func() { job.Finish(Exit{}) })
		expectWait(ReadOptions{Timeout: time.Minute}, time.Second)
	})
}
