// Package httptransport serves MCP over stateless Streamable HTTP. It wraps the SDK's handler with authentication,
// Host and Origin checks, size limits, timeouts and cancellation.
package httptransport

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.opentelemetry.io/otel/propagation"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/connlimit"
	"github.com/azshelter/azshelter/services/front/internal/jsonrpccodec"
)

// NewHandler returns the handler for /mcp. If controller requires authentication, each request needs a bearer token;
// otherwise its Host header must be a loopback name or address. publicURL may be nil.
func NewHandler(server *mcp.Server, maxBodyBytes int64, controller *admission.Controller, publicURL *url.URL) http.Handler {
	newSDKHandler := func(isJSONResponse bool) http.Handler {
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
			Stateless:           true,
			JSONResponse:        isJSONResponse,
			MaxRequestBodyBytes: maxBodyBytes,
			// A sidecar proxy connects over loopback, but sends the public host name in the Host header.
			DisableLocalhostProtection: controller.IsAuthRequired(),
		})
	}
	mux := http.NewServeMux()
	mux.Handle("POST /mcp", &messageHandler{
		maxBodyBytes:       maxBodyBytes,
		jsonHandler:        newSDKHandler(true),
		eventStreamHandler: newSDKHandler(false),
	})

	if !controller.IsAuthRequired() {
		return withTraceContext(requireLoopbackHost(mux))
	}
	middleware := authMiddleware{admission: controller, publicURL: publicURL}
	return withTraceContext(middleware.wrap(withInflightLimit(mux)))
}

// withTraceContext adds the span context from the traceparent header to the request's context.
func withTraceContext(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// messageHandler validates the JSON-RPC message in a request body, and passes it to one of two SDK handlers.
type messageHandler struct {
	maxBodyBytes       int64
	jsonHandler        http.Handler // responds with application/json
	eventStreamHandler http.Handler // responds with text/event-stream
	calls              callTracker
}

func (h *messageHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, h.maxBodyBytes))
	if err != nil {
		writeBodyReadError(w, err)
		return
	}
	localAddr, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	endCall := connlimit.BeginCall(localAddr)
	defer endCall()

	body, arguments := jsonrpccodec.DetachArguments(jsonrpccodec.TrimMessage(body))
	if arguments != nil {
		source := func(jsonrpc.ID) json.RawMessage { return arguments }
		r = r.WithContext(jsonrpccodec.WithArgumentSource(r.Context(), source))
	}
	message, errorResponse := parseEnvelope(body)
	if errorResponse != nil {
		writeJSON(w, http.StatusBadRequest, errorResponse)
		return
	}
	if message.method == "initialize" {
		w.Header().Set(jsonrpccodec.SessionIDHeader, rand.Text())
	}
	r, untrack := h.calls.track(r, message)
	defer untrack()
	r.Body = io.NopCloser(bytes.NewReader(body))
	w = &jsonErrorWriter{ResponseWriter: w, requestID: message.id}

	switch {
	case r.Header.Get("Accept") == "application/json":
		// curl --json sends this header. The SDK would reject it, because it lacks text/event-stream.
		r.Header.Set("Accept", "*/*")
		h.jsonHandler.ServeHTTP(w, r)
	case message.canReceiveProgress():
		w.Header().Set("X-Accel-Buffering", "no") // Otherwise nginx buffers the progress notifications.
		h.eventStreamHandler.ServeHTTP(w, r)
	default:
		h.jsonHandler.ServeHTTP(w, r)
	}
}

// envelope is the part of a JSON-RPC request that routing and cancellation need. It is zero for a batch.
type envelope struct {
	id     jsonrpc.ID
	method string
	// encoding/json matches the untagged fields case-insensitively to requestId and progressToken.
	params struct {
		RequestID any
		Meta      struct{ ProgressToken any } `json:"_meta"`
	}
}

// canReceiveProgress reports whether the request has a progress token, or is a batch that may contain one.
func (e envelope) canReceiveProgress() bool {
	return e.method == "" || e.params.Meta.ProgressToken != nil
}

// parseEnvelope returns the envelope of body, or an encoded JSON-RPC error response if body is invalid.
func parseEnvelope(body []byte) (parsed envelope, errorResponse []byte) {
	if bytes.HasPrefix(body, []byte("[")) {
		var batch []struct{} // Zero-size elements are counted without allocating memory.
		_ = json.Unmarshal(body, &batch)
		if len(batch) > jsonrpccodec.MaxBatchSize {
			return parsed, jsonrpccodec.EncodeBatchTooLarge(body)
		}
		return parsed, nil
	}
	message, errorResponse := jsonrpccodec.Decode(body)
	if request, ok := message.(*jsonrpc.Request); ok {
		parsed.id = request.ID
		parsed.method = request.Method
		_ = json.Unmarshal(request.Params, &parsed.params) // The SDK validates the params.
	}
	return parsed, errorResponse
}
