package jobs

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"
)

// The errors of a [CallerStore].
var (
	ErrClosed      = errors.New("the job store is closed")
	ErrTooManyJobs = errors.New("the limit on running jobs is reached")
	ErrNotFound    = errors.New("the job does not exist or has been evicted")
	// ErrOtherInstance means that the job ID is from another replica, or from before a restart.
	ErrOtherInstance = errors.New("the job belongs to another instance")
)

// Store keeps the jobs of all callers, with their output, in memory. T is the backend's own state for a job.
// The exported fields must be set before first use. A Store is safe for concurrent use.
type Store[T any] struct {
	// IDPrefix starts every job ID. It must be unique to the process, to detect [ErrOtherInstance].
	IDPrefix string
	// OutputLimit is the maximum number of bytes of each stream in a result.
	OutputLimit int64
	// FinishedJobTTL is how long a finished job is retained, unless it is evicted earlier.
	FinishedJobTTL time.Duration

	// mu is shared by all callers, because one caller's output can evict another's job. It guards the fields below
	// and the mutable fields of each CallerStore and Job, and orders CallerStore.cancel with goroutines.Go.
	mu        sync.Mutex
	callers   map[*CallerStore[T]]bool
	byteCount int
}

// CallerStore is one caller's part of a [Store]. It is safe for concurrent use.
type CallerStore[T any] struct {
	store *Store[T]

	closeCtx   context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup

	jobs      []*Job[T] // oldest first
	byteCount int
}

// NewCallerStore returns an empty CallerStore, which must be closed.
func (s *Store[T]) NewCallerStore() *CallerStore[T] {
	c := &CallerStore[T]{store: s}
	c.closeCtx, c.cancel = context.WithCancel(context.Background())
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.callers == nil {
		s.callers = map[*CallerStore[T]]bool{}
	}
	s.callers[c] = true
	return c
}

// Context returns a context that Close cancels. Running jobs must stop when it is done.
func (c *CallerStore[T]) Context() context.Context { return c.closeCtx }

// Close cancels [CallerStore.Context], waits for the running jobs, and deletes all jobs.
func (c *CallerStore[T]) Close() {
	c.store.mu.Lock()
	c.cancel()
	c.store.mu.Unlock()
	c.goroutines.Wait()

	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	c.deleteAllLocked(func(*Job[T]) bool { return true })
	delete(c.store.callers, c)
}

// Start stores job and calls run in a new goroutine. run must call [Job.Finish].
func (c *CallerStore[T]) Start(job *Job[T], run func()) error {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	if c.closeCtx.Err() != nil {
		return ErrClosed
	}
	finishedCount := c.countFinishedLocked()
	if len(c.jobs)-finishedCount >= MaxRunningCount {
		return ErrTooManyJobs
	}
	if finishedCount >= MaxFinishedCount {
		c.deleteOldestLocked((*Job[T]).isFinishedLocked)
	}
	c.jobs = append(c.jobs, job)
	c.goroutines.Go(run)
	return nil
}

// Find returns the caller's job with the given ID.
func (c *CallerStore[T]) Find(id string) (*Job[T], error) {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	index := slices.IndexFunc(c.jobs, func(job *Job[T]) bool { return job.id == id })
	switch {
	case index >= 0:
		return c.jobs[index], nil
	case strings.HasPrefix(id, c.store.IDPrefix):
		return nil, ErrNotFound
	}
	return nil, ErrOtherInstance
}

// List returns the caller's jobs, oldest first.
func (c *CallerStore[T]) List() []Summary {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	var summaries []Summary
	for _, job := range c.jobs {
		summaries = append(summaries, Summary{Status: job.getStatusLocked(), Command: job.command})
	}
	return summaries
}

// DeleteExpired deletes the jobs that finished more than FinishedJobTTL ago, and reports whether no job remains.
func (c *CallerStore[T]) DeleteExpired() (isEmpty bool) {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	c.deleteAllLocked(func(job *Job[T]) bool {
		return job.isFinishedLocked() && time.Since(job.endTime) > c.store.FinishedJobTTL
	})
	return len(c.jobs) == 0
}

func (c *CallerStore[T]) countFinishedLocked() (count int) {
	for _, job := range c.jobs {
		if job.isFinishedLocked() {
			count++
		}
	}
	return count
}
