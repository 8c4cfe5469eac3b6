//go:build linux

package cloudshell_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	pb "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/test/emulator"
)

// A process has one provider of each kind, so all tests share these.
var (
	spans   = tracetest.NewSpanRecorder()
	metrics = sdkmetric.NewManualReader()
	tracing = sdktrace.NewTracerProvider(
		sdktrace.WithSpanProcessor(spans),
		sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.NeverSample())),
	)
)

func init() {
	otel.SetTracerProvider(tracing)
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(metrics)))
}

func TestTracing_CoversConnectionAndJob(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	ctx, call := sdktrace.NewTracerProvider().Tracer("test").Start(f.newContext(), "call")
	if _, err := f.Run(ctx, &pb.RunRequest{Command: `:`}); err != nil {
		t.Fatal(err)
	}
	names := map[trace.SpanID]string{call.SpanContext().SpanID(): "call"}
	for _, span := range spans.Ended() {
		names[span.SpanContext().SpanID()] = span.Name()
	}
	parents := map[string]string{}
	for _, span := range spans.Ended() {
		if span.SpanContext().TraceID() == call.SpanContext().TraceID() {
			parents[span.Name()] = names[span.Parent().SpanID()]
		}
	}
	if diff := cmp.Diff(map[string]string{
		"cloudshell job":      "call",
		"cloudshell connect":  "cloudshell job",
		"cloudshell terminal": "cloudshell connect",
		"cloudshell console":  "cloudshell terminal",
		"azure token":         "cloudshell connect",
		"cloudshell socket":   "cloudshell connect",
		"cloudshell driver":   "cloudshell connect",
	}, parents); diff != "" {
		t.Errorf("spans and their parents (-expected +got):\n%s", diff)
	}
}

func (f *fixture) readMetric(name string) int64 {
	var collected metricdata.ResourceMetrics
	if err := metrics.Collect(f.newContext(), &collected); err != nil {
		f.t.Fatal(err)
	}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			if m.Name == name {
				return m.Data.(metricdata.Sum[int64]).DataPoints[0].Value
			}
		}
	}
	return 0
}

// This test is not parallel, because the counters are global to the process.
func TestMetrics_CountTerminalsAndReconnects(t *testing.T) {
	const (
		terminals  = "azshelter.cloudshell.terminals"
		reconnects = "azshelter.cloudshell.reconnects"
	)
	f := newSerialFixture(t, emulator.Options{})
	before := f.readMetric(reconnects)
	f.assertStdout(`:`, "")
	f.azure.DropSockets()
	f.assertStdout(`:`, "")
	f.waitUntil("one terminal and one reconnect are counted", func() bool {
		return f.readMetric(terminals) == 1 && f.readMetric(reconnects) == before+1
	})
	f.Close()
	if open := f.readMetric(terminals); open != 0 {
		t.Errorf("%d terminals are still counted", open)
	}
}
