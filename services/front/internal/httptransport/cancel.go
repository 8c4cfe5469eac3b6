package httptransport

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/azshelter/azshelter/services/front/internal/jsonrpccodec"
)

// A client cancels a call either by closing the connection or by sending notifications/cancelled in a separate HTTP
// request. The SDK's stateless handler supports neither for all protocol versions, so this file implements both.

// requestCtxKey is the context key for a context that is cancelled in both cases.
type requestCtxKey struct{}

// WithClientCancellation returns a child of a handler's ctx that is also cancelled when the HTTP client cancels the
// call. For a stdio request it returns ctx.
func WithClientCancellation(ctx context.Context) (context.Context, context.CancelFunc) {
	requestCtx, isHTTP := ctx.Value(requestCtxKey{}).(context.Context)
	if !isHTTP {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(requestCtx, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// callTracker stores the in-flight calls that notifications/cancelled can cancel.
type callTracker struct {
	mu    sync.Mutex // guards calls
	calls []*trackedCall
}

type trackedCall struct {
	key    callKey
	cancel context.CancelFunc
}

// callKey identifies a call. A JSON-RPC request ID is unique only within one client's session.
type callKey struct {
	callerID  string
	sessionID string
	requestID jsonrpc.ID
}

// track returns r with the context value that WithClientCancellation needs. If message is a call, track registers it
// until untrack is called. If message is notifications/cancelled, track cancels the call that it refers to.
func (t *callTracker) track(r *http.Request, message envelope) (_ *http.Request, untrack func()) {
	requestCtx, cancel := context.WithCancel(r.Context())
	key := callKey{sessionID: r.Header.Get(jsonrpccodec.SessionIDHeader), requestID: message.id}
	if authInfo, isAuthenticated := AuthInfoFromContext(r.Context()); isAuthenticated {
		key.callerID = authInfo.Caller.ID
	}
	call := &trackedCall{key: key, cancel: cancel}
	switch {
	case key.sessionID == "":
		// Nothing distinguishes this client's request IDs from another's, so it can cancel only by disconnecting.
	case message.id.IsValid():
		t.addCall(call)
	case message.method == "notifications/cancelled":
		key.requestID, _ = jsonrpc.MakeID(message.params.RequestID)
		t.cancelCall(key)
	}
	return r.WithContext(context.WithValue(r.Context(), requestCtxKey{}, requestCtx)), func() {
		cancel()
		t.removeCall(call)
	}
}

func (t *callTracker) addCall(call *trackedCall) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls = append(t.calls, call)
}

func (t *callTracker) removeCall(call *trackedCall) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls = slices.DeleteFunc(t.calls, func(other *trackedCall) bool { return other == call })
}

// cancelCall cancels nothing if key is ambiguous because the client reused the ID of an in-flight request.
func (t *callTracker) cancelCall(key callKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var matches []*trackedCall
	for _, call := range t.calls {
		if call.key == key {
			matches = append(matches, call)
		}
	}
	if len(matches) == 1 {
		matches[0].cancel()
	}
}
