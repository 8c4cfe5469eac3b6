package rpc

import (
	"context"
	"log/slog"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/connlimit"
	"github.com/azshelter/azshelter/internal/loopback"
	"github.com/azshelter/azshelter/internal/panics"
)

// interceptors run before admission. They check the origin, apply the read timeout and track calls for connlimit.
type interceptors struct {
	admission *admission.Controller
	// readTimeout limits the time from a call's headers to the end of its first message.
	readTimeout time.Duration
	log         *slog.Logger
}

type stopReadTimerKey struct{}

// startReadTimer is a tap handle, because gRPC receives a unary request before it calls any interceptor.
func (i interceptors) startReadTimer(ctx context.Context, _ *tap.Info) (context.Context, error) {
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(i.readTimeout, cancel)
	unregister := context.AfterFunc(ctx, func() { timer.Stop() })
	return context.WithValue(ctx, stopReadTimerKey{}, func() {
		timer.Stop()
		unregister()
	}), nil
}

// beginCall records that the first message of a call has arrived.
func beginCall(ctx context.Context, method string) (endCall func()) {
	ctx.Value(stopReadTimerKey{}).(func())()
	// Health and reflection need no token and have endless streams, which must not prevent eviction.
	if admission.IsPublicMethod(method) {
		return func() {}
	}
	client, _ := peer.FromContext(ctx)
	return connlimit.BeginCall(client.LocalAddr)
}

func (i interceptors) interceptUnary(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler,
) (response any, err error) {
	defer panics.Recover(i.log, &err)
	err = i.checkOrigin(ctx)
	if err != nil {
		return nil, err
	}
	defer beginCall(ctx, info.FullMethod)()
	return handler(ctx, request)
}

func (i interceptors) interceptStream(
	service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler,
) (err error) {
	defer panics.Recover(i.log, &err)
	err = i.checkOrigin(stream.Context())
	if err != nil {
		return err
	}
	return handler(service, &trackedStream{ServerStream: stream, method: info.FullMethod})
}

// trackedStream calls beginCall at its first message.
type trackedStream struct {
	grpc.ServerStream
	method   string
	hasBegun bool
}

func (s *trackedStream) RecvMsg(message any) error {
	err := s.ServerStream.RecvMsg(message)
	if err == nil && !s.hasBegun {
		s.hasBegun = true
		context.AfterFunc(s.Context(), beginCall(s.Context(), s.method))
	}
	return err
}

// checkOrigin rejects a call from a web page to a server without authentication.
func (i interceptors) checkOrigin(ctx context.Context) error {
	if i.admission.IsAuthRequired() {
		return nil
	}
	authority := metadata.ValueFromIncomingContext(ctx, ":authority")
	if len(authority) != 1 || !loopback.IsHost(authority[0]) || len(metadata.ValueFromIncomingContext(ctx, "origin")) > 0 {
		return status.Error(codes.PermissionDenied,
			"Without authentication, an RPC must be addressed to localhost and have no Origin header.")
	}
	return nil
}
