package rpc

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/azshelter/azshelter/internal/admission/admissiontest"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/internal/rpcerror"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
)

// callbackService calls handle once it has received a request.
type callbackService struct {
	execv1.UnimplementedExecServiceServer
	handle func(context.Context) error
}

func (s callbackService) Run(ctx context.Context, _ *execv1.RunRequest) (*execv1.RunResponse, error) {
	return &execv1.RunResponse{}, s.handle(ctx)
}

func (s callbackService) Stream(stream execv1.ExecService_StreamServer) error {
	_, err := stream.Recv()
	if err == nil {
		err = s.handle(stream.Context())
	}
	if err != nil {
		return err
	}
	return stream.Send(&execv1.StreamResponse{})
}

// forEachMethod runs test with a unary and a streaming method. call sends a request only if sendsRequest is true.
func forEachMethod(
	t *testing.T, readTimeout time.Duration, handle func(context.Context) error,
	test func(t *testing.T, call func(sendsRequest bool) error),
) {
	t.Parallel()
	server := newServer(nil, interceptors{
		admission:   admissiontest.NewLocalController(policy.Profile{}),
		readTimeout: readTimeout,
		log:         slog.New(slog.DiscardHandler),
	})
	server.RegisterService(&execv1.ExecService_ServiceDesc, callbackService{handle: handle})
	defer server.Stop()
	conn, err := server.DialInMemory()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for _, method := range []string{"Run", "Stream"} {
		t.Run(method, func(t *testing.T) {
			test(t, func(sendsRequest bool) error {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				description := &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}
				fullMethod := "/azshelter.exec.v1.ExecService/" + method
				stream, err := conn.NewStream(ctx, description, fullMethod, ConnectTimeout{Duration: time.Minute})
				if err != nil {
					return err
				}
				if sendsRequest {
					// RecvMsg reports a failure of either.
					_ = stream.SendMsg(&execv1.RunRequest{})
					_ = stream.CloseSend()
				}
				return stream.RecvMsg(&execv1.RunResponse{})
			})
		})
	}
}

func TestServer_CancelsCallWithoutRequest(t *testing.T) {
	handle := func(context.Context) error { return nil }
	forEachMethod(t, 50*time.Millisecond, handle, func(t *testing.T, call func(bool) error) {
		err := call(false)
		if status.Code(err) != codes.Canceled {
			t.Errorf("got %v, expected Canceled", err)
		}
	})
}

func TestServer_CallRunsLongerThanReadTimeout(t *testing.T) {
	const readTimeout = time.Second
	handle := func(ctx context.Context) error {
		time.Sleep(readTimeout * 3 / 2)
		return ctx.Err()
	}
	forEachMethod(t, readTimeout, handle, func(t *testing.T, call func(bool) error) {
		err := call(true)
		if err != nil {
			t.Error(err)
		}
	})
}

func TestServer_ReportsPanicAsInternalError(t *testing.T) {
	handle := func(context.Context) error { panic("test") }
	forEachMethod(t, time.Minute, handle, func(t *testing.T, call func(bool) error) {
		err := call(true)
		reason, state := rpcerror.ParseErrorInfo(err)
		if status.Code(err) != codes.Internal || reason != "ERROR_REASON_INTERNAL" || state != rpcerror.ExecutionUnknown {
			t.Errorf("got %v with reason %q and execution state %q", err, reason, state)
		}
	})
}
