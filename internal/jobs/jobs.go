// Package jobs defines the job model of all backends, and stores jobs in memory.
//
// A job is a command that keeps running after the call that started it has returned. A [Backend] reads, lists
// and cancels one caller's jobs. A backend that has no storage of its own keeps them in a [Store].
package jobs

import (
	"context"
	"time"

	"github.com/azshelter/azshelter/internal/output"
)

// The limits on the jobs of one caller in one backend.
const (
	MaxRunningCount  = 64
	MaxFinishedCount = 200
)

// Backend gives access to one caller's jobs. Starting a job is specific to each backend.
type Backend interface {
	// ReadJob waits for the job as options specify, and returns its state and output.
	ReadJob(ctx context.Context, id string, options ReadOptions) (*Result, error)
	// ListJobs returns the running and the retained finished jobs, oldest first.
	ListJobs(ctx context.Context) ([]Summary, error)
	// CancelJob sends SIGTERM and then SIGKILL to the job's processes, and returns its result.
	CancelJob(ctx context.Context, id string) (*Result, error)
}

// ReadOptions selects how long a read waits and which output it returns.
type ReadOptions struct {
	// Timeout limits the wait for the job to finish. It does not stop the job.
	Timeout time.Duration
	// Offset selects the page that starts there, and ends the wait when that page is full.
	// If it is nil, the read returns the head and the tail of each stream.
	Offset *int64
}

// IsPageFull reports whether o selects a page, and a stream of streamSize bytes fills a page of pageSize bytes.
func (o ReadOptions) IsPageFull(streamSize, pageSize int64) bool {
	return o.Offset != nil && streamSize >= *o.Offset+pageSize
}

// Status is the state of a job at one point in time.
type Status struct {
	ID        string
	IsRunning bool
	// ExitCode is nil if the job is running, or if its exit code is unknown.
	ExitCode *int32
	// Duration is how long the job ran, or has run so far.
	Duration time.Duration
}

// Summary is an entry of a job list.
type Summary struct {
	Status
	// Command is a prefix of the command line.
	Command string
}

// Result is the status and the output of a job.
type Result struct {
	Status
	Stdout, Stderr output.Excerpt
	// NextOffset is set only for a page, and not for the last page of a finished job.
	NextOffset *int64
	// Notice contains diagnostics for the caller, in complete sentences.
	Notice string
	// Directory is the working directory that the job started in, if the backend records it.
	Directory string
}

// ReadOutput sets the output of r to at most limit bytes of each stream: the page at offset or, if offset is nil,
// the head and the tail. r.Status must be set.
func (r *Result) ReadOutput(stdout, stderr output.Source, offset *int64, limit int64) (err error) {
	if offset != nil {
		page, err := output.ReadPage(stdout, stderr, *offset, limit, r.IsRunning)
		r.Stdout = page.Stdout
		r.Stderr = page.Stderr
		r.NextOffset = page.NextOffset
		return err
	}
	r.Stdout, err = output.ReadHeadAndTail(stdout, limit)
	if err != nil {
		return err
	}
	r.Stderr, err = output.ReadHeadAndTail(stderr, limit)
	return err
}
