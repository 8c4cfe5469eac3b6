package toolrunner

import (
	"context"

	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/credential"
)

var _ jobs.Backend = (*CallerJobs)(nil)

// ReadJob implements [jobs.Backend].
func (c *CallerJobs) ReadJob(ctx context.Context, id string, options jobs.ReadOptions) (*jobs.Result, error) {
	stored, err := c.store.Find(id)
	if err != nil {
		return nil, convertStoreError(err, id)
	}
	return stored.Value.Read(ctx, options)
}

// ListJobs implements [jobs.Backend]. It never fails.
func (c *CallerJobs) ListJobs(context.Context) ([]jobs.Summary, error) { return c.store.List(), nil }

// CancelJob implements [jobs.Backend]. It stops the job even if ctx is cancelled.
func (c *CallerJobs) CancelJob(ctx context.Context, id string) (*jobs.Result, error) {
	stored, err := c.store.Find(id)
	if err != nil {
		return nil, convertStoreError(err, id)
	}
	return stored.Value.cancel(ctx)
}

// SetJobTokens replaces the token provider of a job. It does nothing if no running job has the given ID.
func (c *CallerJobs) SetJobTokens(id string, tokens credential.TokenProvider) {
	if stored, err := c.store.Find(id); err == nil {
		stored.Value.setTokens(tokens)
	}
}
