package rpc

import (
	"context"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"

	"github.com/azshelter/azshelter/internal/rpcerror"
)

// DefaultConnectTimeout is how long an RPC waits for an unavailable backend, unless it has a [ConnectTimeout] option.
const DefaultConnectTimeout = 2 * time.Second

var codeUnreachable = rpcerror.Code{GRPCCode: codes.Unavailable, Reason: rpcerror.Reason("SERVICE_UNREACHABLE")}

// ConnectTimeout is a call option that replaces [DefaultConnectTimeout].
type ConnectTimeout struct {
	grpc.EmptyCallOption
	Duration time.Duration
}

// connectTimer lets an RPC wait for a backend that is restarting. It limits the time until the RPC's headers are sent,
// not the duration of the RPC, so an RPC that it cancels before then was not executed.
type connectTimer struct {
	timeout     time.Duration
	timer       *time.Timer
	cancel      context.CancelFunc
	isSent      atomic.Bool
	hasTimedOut atomic.Bool
}

type connectTimerKey struct{}

// startConnectTimer returns a context that is canceled at the timeout, unless connectTimerHandler stops the timer.
func startConnectTimer(ctx context.Context, options []grpc.CallOption) (context.Context, *connectTimer) {
	t := &connectTimer{timeout: DefaultConnectTimeout}
	for _, option := range options {
		if timeout, ok := option.(ConnectTimeout); ok {
			t.timeout = timeout.Duration
		}
	}
	ctx, t.cancel = context.WithCancel(context.WithValue(ctx, connectTimerKey{}, t))
	t.timer = time.AfterFunc(t.timeout, func() {
		t.hasTimedOut.Store(true)
		t.cancel()
	})
	return ctx, t
}

// release has the signature of a [grpc.OnFinish] callback.
func (t *connectTimer) release(error) {
	t.timer.Stop()
	t.cancel()
}

// convertError replaces the cancellation error of an RPC that timed out with a status that has its execution state.
func (t *connectTimer) convertError(err error, conn *grpc.ClientConn) error {
	if err == nil || !t.hasTimedOut.Load() {
		return err
	}
	address := path.Base(conn.Target())
	if t.isSent.Load() {
		return codeUnreachable.Errorf(rpcerror.ExecutionUnknown,
			"The azshelter service at %s became available just as the connect timeout expired.", address)
	}
	cause := ""
	if _, balancerError, found := strings.Cut(status.Convert(err).Message(), "latest balancer error: "); found {
		cause = " The cause: " + balancerError
	}
	return codeUnreachable.Rejectf("The azshelter service at %s is not responding. Start it with `azshelter serve` "+
		"(as the same user, unless authentication is enabled), and try again.%s", address, cause)
}

func invokeWithConnectTimeout(
	ctx context.Context, method string, request, response any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	ctx, timer := startConnectTimer(ctx, options)
	defer timer.release(nil)
	return timer.convertError(invoke(ctx, method, request, response, conn, options...), conn)
}

func openStreamWithConnectTimeout(
	ctx context.Context, description *grpc.StreamDesc, conn *grpc.ClientConn,
	method string, openStream grpc.Streamer, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	ctx, timer := startConnectTimer(ctx, options)
	stream, err := openStream(ctx, description, conn, method, append(options, grpc.OnFinish(timer.release))...)
	return stream, timer.convertError(err, conn)
}

// connectTimerHandler stops an RPC's connectTimer when the headers are sent, which only a stats handler can observe.
type connectTimerHandler struct{ stats.Handler }

func (h connectTimerHandler) HandleRPC(ctx context.Context, event stats.RPCStats) {
	switch event := event.(type) {
	case *stats.OutHeader:
		t := ctx.Value(connectTimerKey{}).(*connectTimer)
		t.timer.Stop()
		t.isSent.Store(true)
	case *stats.Begin:
		// gRPC retries transparently when a stopping server reports that it did not process the RPC.
		if event.IsTransparentRetryAttempt {
			t := ctx.Value(connectTimerKey{}).(*connectTimer)
			t.isSent.Store(false)
			t.timer.Reset(t.timeout)
		}
	}
	h.Handler.HandleRPC(ctx, event)
}
