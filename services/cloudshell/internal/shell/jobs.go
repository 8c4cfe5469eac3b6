package shell

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/internal/rpcerror"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/driver"
)

// exitRecordTimeout is how long a cancelled job may take to record its exit after its processes have exited.
const exitRecordTimeout = 10 * time.Second

// jobRead is the state of one call that waits for a job and reads it.
type jobRead struct {
	jobID    driver.JobID
	deadline waitDeadline
	// snapshot is the last one received. Its State is empty until then.
	snapshot driver.JobSnapshot
}

// getExecutionState returns the state that the snapshot proves, or fallback if it proves none.
func (r *jobRead) getExecutionState(fallback rpcerror.ExecutionState) rpcerror.ExecutionState {
	switch {
	case r.snapshot.Has(driver.NotLoaded):
		return rpcerror.NotExecuted
	case r.snapshot.State == "" || r.snapshot.State == driver.Absent:
		return fallback
	}
	return rpcerror.Executed
}

// IsJobID reports whether id has the format of a Cloud Shell job ID.
func IsJobID(id string) bool { return driver.JobID(id).IsValid() }

// ReadJob implements [jobs.Backend]. id must satisfy [IsJobID].
func (s *Shell) ReadJob(ctx context.Context, id string, options jobs.ReadOptions) (*jobs.Result, error) {
	read := &jobRead{
		jobID:    driver.JobID(id),
		deadline: waitDeadline{callTime: time.Now(), timeout: options.Timeout, hasJob: true},
	}
	var result *jobs.Result
	err := s.runCall(ctx, func(ctx context.Context) (err error) {
		if options.Offset != nil {
			result, err = s.readPage(ctx, read, *options.Offset)
			return err
		}
		if err := s.fetchSnapshot(ctx, read, nil); err != nil {
			return err
		}
		result, err = s.readHeadAndTail(ctx, read)
		return err
	})
	if err != nil {
		return nil, errcode.WithJobID(err, id, read.getExecutionState(rpcerror.ExecutionUnknown))
	}
	return result, nil
}

// fetchSnapshot waits for the job, or for the page at pageOffset if that is not nil, and sets read.snapshot.
func (s *Shell) fetchSnapshot(ctx context.Context, read *jobRead, pageOffset *int64) error {
	return s.retryWithReconnect(ctx, &read.deadline, func(conn *connection) (err error) {
		read.snapshot, err = s.pollJob(ctx, conn, read, pageOffset)
		if err != nil {
			return err
		}
		if read.snapshot.State == driver.Running {
			s.markJobRunning()
		}
		if read.snapshot.Has(driver.Saved) {
			if err := s.sessions.syncFromDriver(ctx, conn); err != nil {
				return err
			}
		}
		return checkJobStatus(conn, read.jobID, read.snapshot.Status)
	})
}

// CancelJob implements [jobs.Backend]. It also stops the background processes of a finished job.
// id must satisfy [IsJobID].
func (s *Shell) CancelJob(ctx context.Context, id string) (*jobs.Result, error) {
	err := s.runCall(ctx, func(ctx context.Context) error {
		return s.retryWithReconnect(ctx, &waitDeadline{callTime: time.Now(), hasJob: true}, func(conn *connection) error {
			return conn.Cancel(ctx, driver.JobID(id))
		})
	})
	if err != nil {
		return nil, errcode.WithJobID(err, id, rpcerror.ExecutionUnknown)
	}
	return s.ReadJob(ctx, id, jobs.ReadOptions{Timeout: exitRecordTimeout})
}

// ListJobs implements [jobs.Backend].
func (s *Shell) ListJobs(ctx context.Context) ([]jobs.Summary, error) {
	var infos []driver.JobInfo
	err := s.runCall(ctx, func(ctx context.Context) error {
		return s.retryWithReconnect(ctx, &waitDeadline{callTime: time.Now()}, func(conn *connection) (err error) {
			infos, err = conn.List(ctx)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(infos, func(a, b driver.JobInfo) int { return cmp.Compare(a.Age, b.Age) })

	var summaries []jobs.Summary
	finishedCount := 0
	for _, info := range infos {
		if info.State == driver.Running {
			s.markJobRunning()
		} else {
			finishedCount++
			if finishedCount > jobs.MaxFinishedCount {
				continue
			}
		}
		summaries = append(summaries, jobs.Summary{Status: convertStatus(info.Job, info.Status), Command: info.Summary})
	}
	slices.Reverse(summaries)
	return summaries, nil
}
