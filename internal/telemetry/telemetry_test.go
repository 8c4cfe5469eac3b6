package telemetry

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	otelcodes "go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/grpc/codes"

	"github.com/azshelter/azshelter/internal/rpcerror"
)

func TestGetExportProtocol_ReadsEnvironment(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	const endpoint = "EXPORTER_OTLP_ENDPOINT=http://localhost:1 "
	for name, test := range map[string]struct {
		variables string // without the prefix OTEL_
		expected  string
		isInvalid bool
	}{
		"no endpoint":      {variables: "EXPORTER_OTLP_PROTOCOL=grpc"},
		"other signal":     {variables: "EXPORTER_OTLP_METRICS_ENDPOINT=http://localhost:1"},
		"SDK disabled":     {variables: endpoint + "SDK_DISABLED=TRUE"},
		"exporter none":    {variables: endpoint + "TRACES_EXPORTER=none"},
		"default protocol": {variables: endpoint, expected: "http/protobuf"},
		"signal's protocol": {
			variables: endpoint + "EXPORTER_OTLP_PROTOCOL=http/protobuf EXPORTER_OTLP_TRACES_PROTOCOL=GRPC",
			expected:  "grpc",
		},
		"unsupported protocol": {variables: endpoint + "EXPORTER_OTLP_PROTOCOL=http/json", isInvalid: true},
	} {
		t.Run(name, func(t *testing.T) {
			for variable := range strings.FieldsSeq(test.variables) {
				key, value, _ := strings.Cut(variable, "=")
				t.Setenv("OTEL_"+key, value)
			}
			actual, err := getExportProtocol("TRACES")
			if actual != test.expected || (err != nil) != test.isInvalid {
				t.Errorf("got %q and %v, expected %q", actual, err, test.expected)
			}
		})
	}
}

func TestWithSpan_RecordsErrorTypeWithoutMessage(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	previousTracer := Tracer
	defer func() { Tracer = previousTracer }()
	Tracer = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)).Tracer("test")

	codeBusy := rpcerror.Code{GRPCCode: codes.ResourceExhausted, Reason: rpcerror.Reason("BUSY")}
	for expectedType, expectedErr := range map[string]error{"BUSY": codeBusy.Rejectf("secret"), "_OTHER": errors.New("secret")} {
		recorder.Reset()
		result, err := WithSpan(t.Context(), "operation", func(context.Context) (int, error) { return 7, expectedErr })
		if result != 7 || !errors.Is(err, expectedErr) || len(recorder.Ended()) != 1 {
			t.Fatalf("got %d, %v and %d spans", result, err, len(recorder.Ended()))
		}
		span := recorder.Ended()[0]
		hasOnlyErrorType := slices.Equal(span.Attributes(), []attribute.KeyValue{attribute.String("error.type", expectedType)})
		if !hasOnlyErrorType || span.Status() != (sdktrace.Status{Code: otelcodes.Error}) || len(span.Events()) > 0 {
			t.Errorf("got %v, %v and %v, expected only error.type %s", span.Attributes(), span.Status(), span.Events(), expectedType)
		}
	}
}
