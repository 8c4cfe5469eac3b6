package jobs

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/azshelter/azshelter/internal/output"
	"github.com/azshelter/azshelter/internal/textlimit"
)

const (
	randomIDLength  = 10
	maxSummaryBytes = 200
	// minRetainedBytes of a stream are stored even above the limits, so that an error message can be read.
	minRetainedBytes = 16 << 10
)

// Job is a job in a [Store]. It is safe for concurrent use.
type Job[T any] struct {
	// Value is the backend's own state for the job.
	Value T

	caller    *CallerStore[T]
	id        string
	command   string
	startTime time.Time

	// The store's mu guards the fields below.
	stdout, stderr stream
	changed        chan struct{} // closed and replaced on each change
	endTime        time.Time
	exit           Exit
}

// stream is append-only, so results can share its memory.
type stream struct {
	data []byte
	// isEndDiscarded is set by the first write that exceeds a limit. All later writes are discarded too.
	isEndDiscarded bool
}

// Exit describes how a job finished.
type Exit struct {
	// Code is nil if the command was killed or Err is set.
	Code *int32
	// Notes are diagnostics for the caller.
	Notes []string
	// Err is set if the job was rejected or lost.
	Err error
}

// Snapshot is the state of a [Job] at one point in time. The backend formats Result.Notice from the other fields.
type Snapshot struct {
	Result Result
	Exit   Exit
	// StoredByteCount is the size of both streams, of which Result may contain only a part.
	StoredByteCount int
	// IsOutputDiscarded means that a stream exceeded [MaxCallerBytes] or [MaxTotalBytes].
	IsOutputDiscarded bool
}

// NewJob returns a running job with a new ID. It is not stored until [CallerStore.Start].
func (c *CallerStore[T]) NewJob(command string, value T) *Job[T] {
	return &Job[T]{
		Value:     value,
		caller:    c,
		id:        c.store.IDPrefix + strings.ToLower(rand.Text()[:randomIDLength]),
		command:   textlimit.Truncate(command, maxSummaryBytes),
		startTime: time.Now(),
		changed:   make(chan struct{}),
	}
}

// ID returns the job ID.
func (j *Job[T]) ID() string { return j.id }

// IsRunning reports whether Finish has not been called yet.
func (j *Job[T]) IsRunning() bool {
	j.caller.store.mu.Lock()
	defer j.caller.store.mu.Unlock()
	return !j.isFinishedLocked()
}

// Err returns the error that was passed to Finish.
func (j *Job[T]) Err() error {
	j.caller.store.mu.Lock()
	defer j.caller.store.mu.Unlock()
	return j.exit.Err
}

// AppendStdout stores data, or discards it if eviction cannot free enough bytes.
func (j *Job[T]) AppendStdout(data []byte) { j.appendOutput(&j.stdout, data) }

// AppendStderr is [Job.AppendStdout] for stderr.
func (j *Job[T]) AppendStderr(data []byte) { j.appendOutput(&j.stderr, data) }

func (j *Job[T]) appendOutput(target *stream, data []byte) {
	j.caller.store.mu.Lock()
	defer j.caller.store.mu.Unlock()
	if target.isEndDiscarded {
		return
	}
	if !j.caller.evictForBytesLocked(len(data)) && len(target.data) > minRetainedBytes {
		target.isEndDiscarded = true
		return
	}
	target.data = append(target.data, data...)
	j.caller.addBytesLocked(len(data))
	j.notifyWaitersLocked()
}

// Finish marks the job as finished.
func (j *Job[T]) Finish(exit Exit) {
	j.caller.store.mu.Lock()
	defer j.caller.store.mu.Unlock()
	j.endTime = time.Now()
	j.exit = exit
	j.notifyWaitersLocked()
}

// Wait returns nil when the job has finished, options.Timeout has elapsed, or the page at options.Offset is full.
// It returns ctx.Err() if ctx is done first.
func (j *Job[T]) Wait(ctx context.Context, options ReadOptions) error {
	store := j.caller.store
	timeout := time.After(options.Timeout)
	for {
		store.mu.Lock()
		streamSize := int64(max(len(j.stdout.data), len(j.stderr.data)))
		isDone := j.isFinishedLocked() || options.IsPageFull(streamSize, store.OutputLimit)
		changed := j.changed
		store.mu.Unlock()
		if isDone {
			return nil
		}
		select {
		case <-changed:
		case <-timeout:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Snapshot returns the job's state with the output that offset selects, as in [ReadOptions]. It does not wait.
func (j *Job[T]) Snapshot(offset *int64) Snapshot {
	store := j.caller.store
	store.mu.Lock()
	defer store.mu.Unlock()
	result := Result{Status: j.getStatusLocked()}
	stdout := output.NewMemorySource(j.stdout.data, j.stdout.isEndDiscarded)
	stderr := output.NewMemorySource(j.stderr.data, j.stderr.isEndDiscarded)
	_ = result.ReadOutput(stdout, stderr, offset, store.OutputLimit) // A memory source never fails.
	return Snapshot{
		Result:            result,
		Exit:              j.exit,
		StoredByteCount:   j.countBytesLocked(),
		IsOutputDiscarded: j.stdout.isEndDiscarded || j.stderr.isEndDiscarded,
	}
}

func (j *Job[T]) notifyWaitersLocked() {
	close(j.changed)
	j.changed = make(chan struct{})
}

func (j *Job[T]) isFinishedLocked() bool { return !j.endTime.IsZero() }

func (j *Job[T]) countBytesLocked() int { return len(j.stdout.data) + len(j.stderr.data) }

func (j *Job[T]) getStatusLocked() Status {
	if j.isFinishedLocked() {
		return Status{ID: j.id, ExitCode: j.exit.Code, Duration: j.endTime.Sub(j.startTime)}
	}
	return Status{ID: j.id, IsRunning: true, Duration: time.Since(j.startTime)}
}
