package process

import (
	"context"
	"path/filepath"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/azshelter/azshelter/internal/telemetry"
)

// WithTracing wraps group to create a span for each process, following OpenTelemetry's conventions for command-line
// programs. The span omits the arguments, which may contain secrets.
func WithTracing(ctx context.Context, group Group) Group {
	if !trace.SpanFromContext(ctx).IsRecording() {
		return group
	}
	return tracingGroup{group, ctx}
}

type tracingGroup struct {
	Group
	ctx context.Context
}

func (g tracingGroup) Start(spec Spec) (func() int, error) {
	name := filepath.Base(spec.Path)
	_, span := telemetry.Tracer.Start(g.ctx, name, trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(attribute.String("process.executable.name", name)))
	spec.PID = new(int)
	wait, err := g.Group.Start(spec)
	if err != nil {
		telemetry.SetSpanError(span, "")
		span.End()
		return nil, err
	}
	return func() int {
		defer span.End()
		exitCode := wait()
		span.SetAttributes(attribute.Int("process.pid", *spec.PID), attribute.Int("process.exit.code", exitCode))
		if exitCode != 0 {
			telemetry.SetSpanError(span, strconv.Itoa(exitCode))
		}
		return exitCode
	}, nil
}
