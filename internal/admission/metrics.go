package admission

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/internal/telemetry"
)

// No attribute has a value that a caller chooses, so the cardinality is bounded.
var (
	callDuration, _ = telemetry.Meter.Float64Histogram("azshelter.call.duration", metric.WithUnit("s"),
		metric.WithDescription("Duration of calls."), telemetry.SecondsBuckets)
	rejectedCalls, _ = telemetry.Meter.Int64Counter("azshelter.refusals",
		metric.WithDescription("Calls that a service rejected."))
	runningCommands, _ = telemetry.Meter.Int64UpDownCounter("azshelter.commands.running",
		metric.WithDescription("Commands that a call is waiting for."))
)

func recordCallMetrics(ctx context.Context, record audit.Record, duration time.Duration) {
	service := attribute.String("service", record.Service)
	callDuration.Record(ctx, duration.Seconds(), metric.WithAttributes(service,
		attribute.String("method", record.Method), attribute.String("outcome", string(record.Outcome))))
	if record.Outcome == audit.Rejected {
		rejectedCalls.Add(ctx, 1, metric.WithAttributes(service, attribute.String("reason", record.Reason)))
	}
}

func addRunningCommands(ctx context.Context, service string, delta int64) {
	runningCommands.Add(ctx, delta, metric.WithAttributes(attribute.String("service", service)))
}
