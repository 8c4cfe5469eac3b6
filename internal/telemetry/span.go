package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/azshelter/azshelter/internal/rpcerror"
)

// WithSpan calls operation in a child span, and marks the span as failed if operation returns an error.
func WithSpan[T any](ctx context.Context, name string, operation func(context.Context) (T, error)) (T, error) {
	ctx, span := Tracer.Start(ctx, name)
	defer span.End()
	result, err := operation(ctx)
	if err != nil {
		reason, _ := rpcerror.ParseErrorInfo(err)
		SetSpanError(span, reason)
	}
	return result, err
}

// SetSpanError marks span as failed and sets error.type. It records no error message, which may contain a command or
// an address.
func SetSpanError(span trace.Span, errorType string) {
	if errorType == "" {
		errorType = "_OTHER"
	}
	span.SetAttributes(attribute.String("error.type", errorType))
	span.SetStatus(codes.Error, "")
}
