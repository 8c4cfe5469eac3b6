package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// The autoexport package is not used: it exports to localhost if no endpoint is set, and its console exporter would
// write to stdout, which the stdio transport uses.

// newSpanExporter returns nil if export is disabled.
func newSpanExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	protocol, err := getExportProtocol("TRACES")
	switch protocol {
	case "grpc":
		return otlptracegrpc.New(ctx)
	case "http/protobuf":
		return otlptracehttp.New(ctx)
	default:
		return nil, err
	}
}

// newMetricExporter returns nil if export is disabled.
func newMetricExporter(ctx context.Context) (sdkmetric.Exporter, error) {
	protocol, err := getExportProtocol("METRICS")
	switch protocol {
	case "grpc":
		return otlpmetricgrpc.New(ctx)
	case "http/protobuf":
		return otlpmetrichttp.New(ctx)
	default:
		return nil, err
	}
}

// getExportProtocol returns the OTLP protocol for signal, TRACES or METRICS, or "" if export is disabled.
func getExportProtocol(signal string) (string, error) {
	getEnv := func(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_" + name))) }
	getOTLPEnv := func(name string) string {
		return cmp.Or(getEnv("EXPORTER_OTLP_"+signal+"_"+name), getEnv("EXPORTER_OTLP_"+name))
	}
	isOTLPSelected := strings.Contains(cmp.Or(getEnv(signal+"_EXPORTER"), "otlp"), "otlp")
	if getOTLPEnv("ENDPOINT") == "" || getEnv("SDK_DISABLED") == "true" || !isOTLPSelected {
		return "", nil
	}
	protocol := cmp.Or(getOTLPEnv("PROTOCOL"), "http/protobuf")
	if protocol != "grpc" && protocol != "http/protobuf" {
		return "", fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc, not %q", protocol)
	}
	return protocol, nil
}
