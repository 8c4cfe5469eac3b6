// Package telemetry configures OpenTelemetry from the standard OTEL_* environment variables.
// Without an OTLP endpoint it exports nothing, and spans are no-ops.
package telemetry

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"

	"github.com/azshelter/azshelter/internal/version"
)

const (
	instrumentationScope = "github.com/azshelter/azshelter"
	// flushTimeout limits how long an unreachable collector delays the exit.
	flushTimeout = 500 * time.Millisecond
)

// Tracer and Meter can be used before Start, and record only after it.
var (
	Tracer = otel.Tracer(instrumentationScope)
	Meter  = otel.Meter(instrumentationScope)
)

// SecondsBuckets cover durations from a local command to the provisioning of a Cloud Shell console.
var SecondsBuckets = metric.WithExplicitBucketBoundaries(
	0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)

// Telemetry owns the exporters of a process.
type Telemetry struct {
	// Prometheus serves the metrics, and is nil unless Start was called with shouldServePrometheus.
	Prometheus    http.Handler
	shutdownFuncs []func(context.Context) error
}

// Start installs the global providers. OTEL_SERVICE_NAME overrides serviceName.
func Start(ctx context.Context, serviceName string, shouldServePrometheus bool, log *slog.Logger) (*Telemetry, error) {
	// Baggage is not propagated, because it would send a caller's text, of any size, to every service.
	otel.SetTextMapPropagator(propagation.TraceContext{})
	logLimiter := rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		logLimiter.Do(func() { log.Warn("telemetry failed", "cause", err) })
	}))
	spanExporter, err := newSpanExporter(ctx)
	if err != nil {
		return nil, err
	}
	metricExporter, err := newMetricExporter(ctx)
	if err != nil {
		return nil, err
	}
	serviceResource, err := resource.New(ctx, resource.WithTelemetrySDK(),
		resource.WithAttributes(
			attribute.String("service.name", serviceName),
			attribute.String("service.version", version.String()),
		),
		resource.WithFromEnv())
	if err != nil {
		otel.Handle(err) // serviceResource still has the attributes that could be parsed.
	}

	t := &Telemetry{}
	if spanExporter != nil {
		// The batcher drops spans when its queue is full, and never blocks a call.
		provider := sdktrace.NewTracerProvider(sdktrace.WithResource(serviceResource), sdktrace.WithBatcher(spanExporter))
		otel.SetTracerProvider(provider)
		t.shutdownFuncs = append(t.shutdownFuncs, provider.Shutdown)
	}
	var readers []sdkmetric.Option
	if metricExporter != nil {
		readers = append(readers, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(metricExporter)))
	}
	if shouldServePrometheus {
		// Prometheus's default registry adds the Go runtime and process metrics.
		reader, err := otelprometheus.New(otelprometheus.WithoutScopeInfo())
		if err != nil {
			return nil, err
		}
		readers = append(readers, sdkmetric.WithReader(reader))
		t.Prometheus = promhttp.HandlerFor(prometheus.DefaultGatherer, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
	}
	if readers != nil {
		provider := sdkmetric.NewMeterProvider(append(readers, sdkmetric.WithResource(serviceResource))...)
		otel.SetMeterProvider(provider)
		t.shutdownFuncs = append(t.shutdownFuncs, provider.Shutdown)
	}
	return t, nil
}

// Close flushes the pending spans and metrics, and blocks for at most flushTimeout.
func (t *Telemetry) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	var flushers sync.WaitGroup
	for _, shutdown := range t.shutdownFuncs {
		flushers.Go(func() { _ = shutdown(ctx) })
	}
	flushers.Wait()
}
