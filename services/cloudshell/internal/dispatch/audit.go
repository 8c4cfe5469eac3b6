package dispatch

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/internal/telemetry"
	"github.com/azshelter/azshelter/services/cloudshell/internal/toolrunner"
)

// ServiceName identifies the service in audit records.
const ServiceName = "cloudshell-session"

// AuditJob writes the audit record of a job's start, calls runJob in a span, and records the result in both.
func (c *Call) AuditJob(
	ctx context.Context, spanName string, runJob func(context.Context) (*jobs.Result, error),
) (*jobs.Result, error) {
	// The record is written without delay, because a job can keep running after this process has exited.
	done := c.LogStart(0)
	defer done()
	return telemetry.WithSpan(ctx, spanName, func(ctx context.Context) (*jobs.Result, error) {
		result, err := runJob(ctx)
		if err != nil {
			return nil, err
		}
		recordResult(&c.Record, result)
		span := trace.SpanFromContext(ctx)
		span.SetAttributes(attribute.String("azshelter.job", result.ID))
		if result.ExitCode != nil {
			span.SetAttributes(attribute.Int("process.exit.code", int(*result.ExitCode)))
		}
		return result, nil
	})
}

// newCompletionAudit returns the function that writes the audit record of a sandbox job that finishes after its call.
func (c *Call) newCompletionAudit(ctx context.Context) func(*toolrunner.Job) {
	config := &c.dispatcher.config
	record := audit.Record{Service: ServiceName, Method: "JobEnd", Command: c.Record.Command}
	completion := config.Admission.StartAudit(ctx, c.Principal, record)
	return func(job *toolrunner.Job) {
		result, _ := job.Read(context.Background(), jobs.ReadOptions{})
		recordResult(&completion.Record, result)
		recordSandboxJob(&completion.Record, job)
		completion.Finish(config.ToStatusError(job.Err()))
	}
}

func recordSandboxJob(record *audit.Record, job *toolrunner.Job) {
	record.Job = job.ID()
	record.AzureRequests = job.Requests()
}

// recordResult does nothing if result is nil. The byte counts include the omitted bytes.
func recordResult(record *audit.Record, result *jobs.Result) {
	if result == nil {
		return
	}
	record.Job = result.ID
	record.ExitCode = result.ExitCode
	record.StdoutBytes = int64(result.Stdout.Len()) + result.Stdout.Omitted
	record.StderrBytes = int64(result.Stderr.Len()) + result.Stderr.Omitted
	if result.IsRunning {
		record.Outcome = audit.Running
	}
}
