package dispatch

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/gateway"
	"github.com/azshelter/azshelter/services/cloudshell/internal/toolrunner"
)

// RunInSandbox starts an az command line as a job in the exec service, and waits until it finishes or timeout elapses.
func (c *Call) RunInSandbox(ctx context.Context, commandLine string, timeout time.Duration) (*jobs.Result, error) {
	if c.dispatcher.config.Exec == nil {
		return nil, errcode.ExecRejected(codes.FailedPrecondition).Rejectf("Your profile runs az in the exec service, " +
			"which the operator has disabled.")
	}
	tokens, err := c.getGatewayTokens()
	if err != nil {
		return nil, err
	}
	job, err := c.state.SandboxJobs.Start(ctx, toolrunner.Command{
		CommandLine: commandLine,
		BearerToken: c.Token,
		AccessPolicy: gateway.AccessPolicy{
			Tokens:   tokens,
			ReadOnly: c.Profile.Azure != policy.AzureFull,
			Hosts:    c.Profile.AzureHosts,
		},
		OnDetachedExit: c.newCompletionAudit(ctx),
	})
	if err != nil {
		return nil, err
	}
	result, err := job.Read(ctx, jobs.ReadOptions{Timeout: timeout})
	if isRunning := job.Detach(); !isRunning {
		// The job may have finished after the first read, and it then gets no audit record other than this call's.
		result, err = job.Read(ctx, jobs.ReadOptions{})
	}
	recordSandboxJob(&c.Record, job)
	if err == nil && !result.IsRunning && job.Err() != nil {
		c.Record.Outcome = audit.Failed
		c.Record.Reason = "job_lost"
	}
	return result, err
}

// refreshSandboxJobTokens passes this call's tokens, if they are valid, to a job that runs as the caller.
func (c *Call) refreshSandboxJobTokens(jobID string) {
	if usesServiceIdentity(c.Profile) {
		return
	}
	if tokens, err := c.getCallerTokens(); err == nil {
		c.state.SandboxJobs.SetJobTokens(jobID, tokens)
	}
}
