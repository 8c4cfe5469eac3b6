package shell

import (
	"context"
	"errors"
	"time"

	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/driver"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/timing"
)

// waitDeadline limits a call's wait for its job. The timeout starts when the call has reached the job,
// so it excludes a cold start.
type waitDeadline struct {
	timeout time.Duration
	// expiryTime is zero until start is called.
	expiryTime time.Time
	// callTime is when the call arrived.
	callTime time.Time
	// hasJob is true if the call's job may exist.
	hasJob bool
}

// start starts the timeout. Later calls have no effect.
func (d *waitDeadline) start() {
	if !d.hasStarted() {
		d.expiryTime = time.Now().Add(d.timeout)
	}
}

func (d *waitDeadline) hasStarted() bool { return !d.expiryTime.IsZero() }

// hasTimeRemaining reports whether the timeout has started and has not elapsed.
func (d *waitDeadline) hasTimeRemaining() bool { return time.Now().Before(d.expiryTime) }

// getRemainingTime is negative after the deadline. Before start it counts from callTime, so that an outage cannot
// block the call indefinitely.
func (d *waitDeadline) getRemainingTime() time.Duration {
	if d.hasStarted() {
		return time.Until(d.expiryTime)
	}
	return d.timeout - time.Since(d.callTime)
}

// waitForLaunchedJob waits for a job that was started on conn, and therefore sends a notification when it finishes.
func (s *Shell) waitForLaunchedJob(
	ctx context.Context, conn *connection, prepared *driver.PreparedJob, read *jobRead,
) (driver.JobSnapshot, error) {
	// Polling as well detects a supervisor that was killed, and resets Cloud Shell's idle timer.
	pollInterval := 4 * s.timing.PollInterval
	for read.deadline.hasTimeRemaining() {
		waitCtx, cancel := context.WithTimeout(ctx, min(pollInterval, read.deadline.getRemainingTime()))
		snapshot, err := prepared.Wait(waitCtx)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return snapshot, err
		}
		if !read.deadline.hasTimeRemaining() {
			break
		}
		status, err := conn.ReadStatus(ctx, read.jobID)
		if err != nil {
			return driver.JobSnapshot{}, err
		}
		// Absent means that the job's files were deleted. The driver restores them.
		if status.State != driver.Running && status.State != driver.Absent {
			break
		}
	}
	return conn.ReadSnapshot(ctx, read.jobID, 0, s.getSnapshotSize())
}

// pollJob waits for any job, and returns a snapshot with data from offset 0. If pageOffset is not nil, the data
// starts there instead, and the wait also ends when that page is full.
func (s *Shell) pollJob(ctx context.Context, conn *connection, read *jobRead, pageOffset *int64) (driver.JobSnapshot, error) {
	read.deadline.start()
	var offset int64
	if pageOffset != nil {
		offset = *pageOffset
	}
	shouldWait := func(snapshot driver.JobSnapshot) bool {
		isPageFull := jobs.ReadOptions{Offset: pageOffset}.IsPageFull(snapshot.MaxStreamBytes(), s.outputLimit)
		return snapshot.State == driver.Running && read.deadline.hasTimeRemaining() && !isPageFull
	}
	// Most jobs have already finished, and then this is the only round trip.
	snapshot, err := conn.ReadSnapshot(ctx, read.jobID, offset, s.getSnapshotSize())
	if err != nil || !shouldWait(snapshot) {
		return snapshot, err
	}
	for shouldWait(snapshot) {
		if err := timing.Sleep(ctx, min(s.timing.PollInterval, read.deadline.getRemainingTime())); err != nil {
			return driver.JobSnapshot{}, err
		}
		snapshot, err = conn.ReadSnapshot(ctx, read.jobID, 0, 0)
		if err != nil {
			return driver.JobSnapshot{}, err
		}
	}
	return conn.ReadSnapshot(ctx, read.jobID, offset, s.getSnapshotSize())
}

// getSnapshotSize returns how many bytes of each stream to request with a snapshot.
func (s *Shell) getSnapshotSize() int64 { return min(s.outputLimit, driver.PageBytes) }
