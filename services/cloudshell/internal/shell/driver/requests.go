package driver

import (
	"context"
	"errors"
)

// sendQuery sends a request and decodes its response with read.
func sendQuery[T any](ctx context.Context, c *Conn, read func(*response) T, verb string, arguments ...any) (T, error) {
	r, err := c.sendRequest(ctx, verb, arguments...)
	if err != nil {
		var zero T
		return zero, err
	}
	return decodeResponse(c, r, read)
}

// decodeResponse calls read, and fails the connection if r is malformed. Every request is safe to retry on a new one.
func decodeResponse[T any](c *Conn, r *response, read func(*response) T) (T, error) {
	value := read(r)
	if err := r.checkComplete(); err != nil {
		c.fail(err)
		var zero T
		return zero, c.Err()
	}
	return value, nil
}

// sendCommand sends a request whose response is "ok" or an Error.
func (c *Conn) sendCommand(ctx context.Context, verb string, arguments ...any) error {
	driverErr, err := sendQuery(ctx, c, (*response).readError, verb, arguments...)
	if err != nil {
		return err
	}
	if errors.Is(driverErr, ErrStoreDeleted) {
		// The driver of the next connection recreates the store.
		c.fail(driverErr)
		return c.Err()
	}
	return driverErr
}

// ReadStatus requests the current status of job.
func (c *Conn) ReadStatus(ctx context.Context, job JobID) (Status, error) {
	return sendQuery(ctx, c, (*response).readStatus, "state", job)
}

// ReadSnapshot returns the status of job and up to length bytes of each stream from offset. length must not exceed
// PageBytes.
func (c *Conn) ReadSnapshot(ctx context.Context, job JobID, offset, length int64) (JobSnapshot, error) {
	read := func(r *response) JobSnapshot { return r.readSnapshot(offset, length) }
	return sendQuery(ctx, c, read, "snapshot", job, offset, length)
}

// Read returns up to length bytes of stream from offset. length must not exceed PageBytes.
func (c *Conn) Read(ctx context.Context, job JobID, stream Stream, offset, length int64) ([]byte, error) {
	select {
	case c.pageSemaphore <- struct{}{}:
		defer func() { <-c.pageSemaphore }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return sendQuery(ctx, c, (*response).readPageData, "page", job, stream, offset, length)
}

// List returns the jobs that have not been removed, in unspecified order.
func (c *Conn) List(ctx context.Context) ([]JobInfo, error) {
	return sendQuery(ctx, c, (*response).readJobList, "jobs")
}

// Cancel sends SIGTERM and then SIGKILL to the processes of job, and waits until they have exited.
func (c *Conn) Cancel(ctx context.Context, job JobID) error {
	return c.sendCommand(ctx, "cancel", job)
}

// Remove deletes the output of finished jobs.
func (c *Conn) Remove(ctx context.Context, jobs []JobID) error {
	arguments := make([]any, len(jobs))
	for i, job := range jobs {
		arguments[i] = job
	}
	return c.sendCommand(ctx, "remove", arguments...)
}
