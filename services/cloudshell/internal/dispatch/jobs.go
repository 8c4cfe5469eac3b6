package dispatch

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/internal/textlimit"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell"
	"github.com/azshelter/azshelter/services/cloudshell/internal/toolrunner"
)

const (
	// cloudShellListTimeout is below an MCP client's 60 s timeout, so that sandbox jobs are listed during an outage.
	cloudShellListTimeout = 30 * time.Second
	// maxQuotedIDBytes limits a job ID from a request that an error message includes.
	maxQuotedIDBytes = 40
)

// processStartTime is the start of the job history of the sandbox, which is only in memory.
var processStartTime = time.Now()

// ReadJob reads a job of any backend.
func (c *Call) ReadJob(ctx context.Context, id string, options jobs.ReadOptions) (*jobs.Result, error) {
	backend, err := c.selectBackend(ctx, id)
	if err != nil {
		return nil, err
	}
	result, err := backend.ReadJob(ctx, id, options)
	recordResult(&c.Record, result)
	return result, err
}

// CancelJob cancels a job of any backend.
func (c *Call) CancelJob(ctx context.Context, id string) (*jobs.Result, error) {
	backend, err := c.selectBackend(ctx, id)
	if err != nil {
		return nil, err
	}
	result, err := backend.CancelJob(ctx, id)
	recordResult(&c.Record, result)
	return result, err
}

// selectBackend returns the backend that the format of jobID identifies, with this call's tokens.
func (c *Call) selectBackend(ctx context.Context, jobID string) (jobs.Backend, error) {
	switch {
	case toolrunner.IsJobID(jobID):
		c.refreshSandboxJobTokens(jobID)
		return c.state.SandboxJobs, nil
	case shell.IsJobID(jobID):
		return c.AuthorizeShell(ctx)
	}
	return nil, errcode.JobNotFound.Rejectf("There is no job %q. List the jobs to see their IDs.",
		textlimit.Truncate(jobID, maxQuotedIDBytes))
}

// ListJobs returns the caller's jobs, oldest first in each backend. notice states why the list may be incomplete.
func (c *Call) ListJobs(ctx context.Context) (summaries []jobs.Summary, notice string, err error) {
	sandboxJobs, err := c.state.SandboxJobs.ListJobs(ctx)
	if err != nil {
		return nil, "", err
	}
	if !c.UsesSandbox() && len(sandboxJobs) == 0 {
		summaries, err = c.listCloudShellJobs(ctx)
		return summaries, "", err
	}
	summaries, notice = c.tryListCloudShellJobs(ctx)
	uptime := time.Since(processStartTime)
	if uptime < c.dispatcher.config.Timing.MaxJobRetention {
		notice += fmt.Sprintf(" Sandboxed az jobs from before the service started, %s ago, ended with its previous "+
			"process and are not listed. If one was running, check its effect in Azure.", uptime.Round(time.Second))
	}
	return append(summaries, sandboxJobs...), strings.TrimSpace(notice), nil
}

// tryListCloudShellJobs reports a failure as a notice, so that the sandbox's jobs are still listed.
func (c *Call) tryListCloudShellJobs(ctx context.Context) (summaries []jobs.Summary, notice string) {
	if c.Profile.Azure != policy.AzureFull {
		return nil, "" // A read-only caller has no Cloud Shell.
	}
	ctx, cancel := context.WithTimeout(ctx, cloudShellListTimeout)
	defer cancel()
	summaries, err := c.listCloudShellJobs(ctx)
	if err == nil {
		return summaries, ""
	}
	cause := errcode.Message(err)
	if ctx.Err() != nil {
		cause = fmt.Sprintf("Cloud Shell did not respond within %s.", cloudShellListTimeout)
	}
	return nil, "The list is incomplete: Cloud Shell's jobs could not be listed, and some may be running. " + cause
}

// listCloudShellJobs provisions no console: a new one has no jobs, and counts towards the tenant's user quota.
func (c *Call) listCloudShellJobs(ctx context.Context) ([]jobs.Summary, error) {
	cloudShell, err := c.AuthorizeShell(ctx)
	if err != nil {
		return nil, err
	}
	var summaries []jobs.Summary
	err = c.state.Console.UseRunningConsole(ctx, cloudShell, func() (err error) {
		summaries, err = cloudShell.ListJobs(ctx)
		return err
	})
	return summaries, err
}
