package shell

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/internal/rpcerror"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/driver"
)

// jobRun is the state of one call to Run, which persists across reconnects.
type jobRun struct {
	jobRead
	command    driver.Command
	sessionKey sessionKey
	// restoreNotice is set if this call restored the session.
	restoreNotice string
	// executionState is ExecutionUnknown from when the start request is sent until a driver responds to it.
	executionState rpcerror.ExecutionState
}

// Run starts command as a job, and waits until it finishes or timeout elapses.
func (s *Shell) Run(ctx context.Context, command driver.Command, timeout time.Duration) (*jobs.Result, error) {
	run := &jobRun{
		deadline:       waitDeadline{callTime: time.Now(), timeout: timeout},
		command:        command,
		executionState: rpcerror.NotExecuted,
	}
	var result *jobs.Result
	err := s.runCall(ctx, func(ctx context.Context) error {
		// This precedes the decrement of callCount, so runMaintenance always observes the call or its job.
		defer func() {
			if run.canBeRunning() {
				s.markJobRunning()
			}
		}()
		err := s.retryWithReconnect(ctx, &run.deadline, func(conn *connection) error {
			return s.startOrResumeJob(ctx, conn, run)
		})
		if err != nil {
			return err
		}
		result, err = s.readHeadAndTail(ctx, &run.jobRead)
		if err != nil {
			return err
		}
		restoreNotice := cmp.Or(s.sessions.swapRestoreNotice(run.sessionKey, ""), run.restoreNotice)
		result.Notice = strings.TrimSpace(restoreNotice + " " + result.Notice)
		return nil
	})
	return result, errcode.WithJobID(err, string(run.jobID), run.getExecutionState(run.executionState))
}

// startOrResumeJob starts the job unless it has started on an earlier connection, and waits for it.
func (s *Shell) startOrResumeJob(ctx context.Context, conn *connection, run *jobRun) (err error) {
	if run.executionState == rpcerror.NotExecuted {
		run.jobID = conn.NewJobID()
		run.sessionKey = sessionKey{conn.owner, run.command.Session}
	}
	// The start request is repeated only to the job store that has the job's lock file, which detects a duplicate.
	if run.executionState != rpcerror.Executed && conn.IsLocalJob(run.jobID) {
		err = s.launchJobWithRestore(ctx, conn, run)
	} else {
		run.snapshot, err = s.pollJob(ctx, conn, &run.jobRead, nil)
	}
	if err != nil {
		return err
	}
	s.sessions.storeCopy(run.sessionKey, run.snapshot.Session)
	if run.snapshot.Has(driver.Saved) && run.snapshot.Session == nil {
		if err := s.sessions.syncFromDriver(ctx, conn); err != nil {
			return err
		}
	}
	return checkJobStatus(conn, run.jobID, run.snapshot.Status)
}

// launchJobWithRestore calls launchJob, and again after restoring the session if the container lacks it.
func (s *Shell) launchJobWithRestore(ctx context.Context, conn *connection, run *jobRun) error {
	err := s.launchJob(ctx, conn, run)
	if errors.Is(err, driver.ErrSessionMissing) {
		run.restoreNotice, err = s.sessions.restoreSession(ctx, conn, run.sessionKey)
		if err == nil {
			err = s.launchJob(ctx, conn, run)
		}
	}
	return convertDriverError(err)
}

// launchJob sends the start request, waits for the job, and sets run.snapshot.
func (s *Shell) launchJob(ctx context.Context, conn *connection, run *jobRun) error {
	prepared, err := conn.Prepare(ctx, run.jobID, run.command, s.getSnapshotSize())
	if err != nil {
		return err
	}
	defer s.releaseWhenFinished(prepared, run)
	_, hasSessionCopy := s.sessions.getCopy(run.sessionKey)

	previousState := run.executionState
	run.executionState = rpcerror.ExecutionUnknown
	run.deadline.hasJob = true
	err = prepared.Start(ctx, hasSessionCopy)
	_, isRejected := errors.AsType[driver.Error](err)
	switch {
	case err == nil:
		run.executionState = rpcerror.Executed
		run.deadline.start()
		run.snapshot, err = s.waitForLaunchedJob(ctx, conn, prepared, &run.jobRead)
	case errors.Is(err, driver.ErrDuplicateJob):
		run.executionState = rpcerror.Executed
		run.snapshot, err = s.pollJob(ctx, conn, &run.jobRead, nil)
	case isRejected:
		run.executionState = previousState
	}
	return err
}

// releaseWhenFinished releases prepared. If the job may still be running, it first waits in the background,
// to copy the session state that the job saves.
func (s *Shell) releaseWhenFinished(prepared *driver.PreparedJob, run *jobRun) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !run.canBeRunning() || s.closeCtx.Err() != nil {
		prepared.Release()
		return
	}
	key := run.sessionKey
	s.goroutines.Go(func() {
		defer prepared.Release()
		if snapshot, err := prepared.Wait(s.closeCtx); err == nil {
			s.sessions.storeCopy(key, snapshot.Session)
		}
	})
}

func (r *jobRun) canBeRunning() bool {
	return r.executionState != rpcerror.NotExecuted && (r.snapshot.State == "" || r.snapshot.State == driver.Running)
}
