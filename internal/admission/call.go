package admission

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/internal/rpcerror"
)

const callIDLength = 12

// rejectionCodes mean that the service rejected a request, as opposed to failing to process it.
var rejectionCodes = []codes.Code{
	codes.InvalidArgument, codes.NotFound, codes.PermissionDenied,
	codes.ResourceExhausted, codes.FailedPrecondition, codes.Unauthenticated,
}

// Call is one audited request, from authentication to its final audit record.
type Call struct {
	Principal
	// Record is written by [Call.Finish]. The handler may set its fields until then.
	Record audit.Record

	controller *Controller
	ctx        context.Context
	startTime  time.Time
	// releaseCommand is set if the call counts toward concurrentCommands.
	releaseCommand func()
	isDetached     bool
}

// StartAudit returns a Call whose [Call.Finish] writes record. It checks neither the profile nor the rate limit.
// principal is the zero value if authentication failed.
func (c *Controller) StartAudit(ctx context.Context, principal Principal, record audit.Record) *Call {
	span := trace.SpanFromContext(ctx)
	if span.SpanContext().HasTraceID() {
		record.TraceID = span.SpanContext().TraceID().String()
	}
	if principal.Caller != nil {
		record.Caller = principal.Caller.Name
	}
	if principal.Profile != nil {
		record.Profile = principal.Profile.Name
		span.SetAttributes(attribute.String("azshelter.profile", record.Profile))
	}
	record.Outcome = audit.Completed
	return &Call{Principal: principal, Record: record, controller: c, ctx: ctx, startTime: time.Now()}
}

// authorize checks the profile and the rate limits of an authenticated call.
func (c *Call) authorize() (err error) {
	if err := c.RequireProfile(); err != nil {
		return err
	}
	isCommand := c.Record.Command != nil
	c.releaseCommand, err = c.controller.rateLimiter.acquire(c.Record.Service, c.Principal, isCommand)
	return err
}

// Detach makes the handler responsible for calling [Call.Finish], exactly once. A streaming handler needs it to
// release the caller's limits before its last message, or after it has returned.
func (c *Call) Detach() { c.isDetached = true }

func (c *Call) finishUnlessDetached(err *error) {
	if !c.isDetached {
		c.Finish(*err)
	}
}

// LogStart writes an additional record with the outcome "started", so that the command is audited even if the process
// crashes before Finish. If delay is positive, it writes the record only if the command runs for that long.
// The handler must call done before Finish.
func (c *Call) LogStart(delay time.Duration) (done func()) {
	startRecord := c.Record
	startRecord.Outcome = audit.Started
	writeRecord := func() {
		startRecord.CallID = rand.Text()[:callIDLength]
		c.controller.auditLog.Write(startRecord)
	}
	addRunningCommands(c.ctx, startRecord.Service, +1)
	written := make(chan struct{})
	var timer *time.Timer
	if delay > 0 {
		timer = time.AfterFunc(delay, func() {
			writeRecord()
			close(written)
		})
	} else {
		writeRecord()
	}
	return func() {
		if timer != nil && !timer.Stop() {
			<-written
		}
		c.Record.CallID = startRecord.CallID
		addRunningCommands(c.ctx, startRecord.Service, -1)
	}
}

// Finish releases the call's concurrentCommands slot, and writes its audit record and metrics. err is the error that
// the caller receives. The interceptors call Finish unless the handler has called [Call.Detach].
func (c *Call) Finish(err error) {
	if c.releaseCommand != nil {
		c.releaseCommand()
	}
	if err != nil {
		reason, state := rpcerror.ParseErrorInfo(err)
		c.Record.Reason = strings.ToLower(strings.TrimPrefix(reason, "ERROR_REASON_"))
		c.Record.Outcome = audit.Failed
		if state == rpcerror.NotExecuted && slices.Contains(rejectionCodes, status.Code(err)) {
			c.Record.Outcome = audit.Rejected
		}
	}
	duration := time.Since(c.startTime)
	c.Record.DurationMS = float64(duration.Microseconds()) / 1000
	if c.Caller == nil {
		c.controller.sampler.writeSample(c.controller.auditLog, c.Record)
	} else {
		c.controller.auditLog.Write(c.Record)
	}
	recordCallMetrics(c.ctx, c.Record, duration)
}
