package shell

import (
	"context"

	"go.opentelemetry.io/otel/metric"

	"github.com/azshelter/azshelter/internal/telemetry"
)

var (
	openTerminalCounter, _ = telemetry.Meter.Int64UpDownCounter("azshelter.cloudshell.terminals",
		metric.WithDescription("Cloud Shell terminals that are open."))
	reconnectCounter, _ = telemetry.Meter.Int64Counter("azshelter.cloudshell.reconnects",
		metric.WithDescription("Terminals opened after a disconnect or a Reconnect call."))
)

func recordTerminalOpened(ctx context.Context, isReconnect bool) (recordClosed func()) {
	if isReconnect {
		reconnectCounter.Add(ctx, 1)
	}
	openTerminalCounter.Add(ctx, +1)
	return func() { openTerminalCounter.Add(ctx, -1) }
}
