package front

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/azshelter/azshelter/internal/telemetry"
	"github.com/azshelter/azshelter/services/front/internal/tools"
)

var operationDuration, _ = telemetry.Meter.Float64Histogram(
	"mcp.server.operation.duration",
	metric.WithUnit("s"),
	metric.WithDescription("Duration of MCP requests."),
	telemetry.SecondsBuckets,
)

// traceRequests records a span and a duration for each request, following OpenTelemetry's semantic conventions for
// MCP. The SDK rejects unknown methods before this middleware, so the method attribute has a bounded cardinality.
func traceRequests(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		spanName := method
		attributes := []attribute.KeyValue{
			attribute.String("mcp.method.name", method),
			attribute.String("network.transport", getNetworkTransport(request)),
		}
		options := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindServer)}
		if call, ok := request.(*mcp.CallToolRequest); ok && call.Params != nil && isKnownTool(call.Params.Name) {
			spanName += " " + call.Params.Name
			attributes = append(attributes,
				attribute.String("gen_ai.operation.name", "execute_tool"),
				attribute.String("gen_ai.tool.name", call.Params.Name),
			)
			options = append(options, trace.WithAttributes(attribute.String("mcp.protocol.version", call.ProtocolVersion())))
		}
		// A traceparent in _meta takes precedence. The span context from the HTTP header then becomes a link.
		if parent := extractTraceParent(request.GetParams()); parent.IsValid() {
			options = append(options, trace.WithLinks(trace.LinkFromContext(ctx)))
			ctx = trace.ContextWithRemoteSpanContext(ctx, parent)
		}
		options = append(options, trace.WithAttributes(attributes...))

		startTime := time.Now()
		ctx, span := telemetry.Tracer.Start(ctx, spanName, options...)
		defer span.End()
		result, err := next(ctx, method, request)
		if errorType := classifyError(result, err); errorType != "" {
			telemetry.SetSpanError(span, errorType)
			attributes = append(attributes, attribute.String("error.type", errorType))
		}
		operationDuration.Record(ctx, time.Since(startTime).Seconds(), metric.WithAttributes(attributes...))
		return result, err
	}
}

// getNetworkTransport returns the value of the network.transport attribute: tcp for HTTP, and pipe for stdio.
func getNetworkTransport(request mcp.Request) string {
	if extra := request.GetExtra(); extra != nil && extra.Header != nil {
		return "tcp"
	}
	return "pipe"
}

func isKnownTool(name string) bool {
	return slices.ContainsFunc(tools.All, func(tool tools.Tool) bool { return tool.Name() == name })
}

// extractTraceParent returns the W3C trace context in the request's _meta, or an invalid one if there is none.
func extractTraceParent(params mcp.Params) trace.SpanContext {
	// For a request without params, the interface contains a typed nil pointer.
	if params == nil || reflect.ValueOf(params).IsNil() || params.GetMeta()["traceparent"] == nil {
		return trace.SpanContext{}
	}
	carrier := propagation.MapCarrier{}
	for _, key := range []string{"traceparent", "tracestate"} {
		carrier[key], _ = params.GetMeta()[key].(string)
	}
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
}

// classifyError returns the value of the error.type attribute, or "" if the request succeeded.
func classifyError(result mcp.Result, err error) string {
	if rpcErr, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return strconv.FormatInt(rpcErr.Code, 10)
	}
	if err != nil {
		return "_OTHER"
	}
	if isToolError(result) {
		return "tool_error"
	}
	return ""
}

func isToolError(result mcp.Result) bool {
	switch result := result.(type) {
	case *textResult:
		return result.IsError
	case *mcp.CallToolResult:
		return result.IsError
	}
	return false
}
