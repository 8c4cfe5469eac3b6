package rpc

import (
	"context"

	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
)

// redactingStatsHandler removes an error's message, which may contain a command, before otelgrpc adds it to a span.
type redactingStatsHandler struct{ stats.Handler }

func (h redactingStatsHandler) HandleRPC(ctx context.Context, event stats.RPCStats) {
	if end, ok := event.(*stats.End); ok && end.Error != nil {
		redacted := *end
		redacted.Error = status.Error(status.Code(end.Error), "")
		event = &redacted
	}
	h.Handler.HandleRPC(ctx, event)
}
