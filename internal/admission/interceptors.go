package admission

import (
	"context"
	"path"
	"strings"
	"sync"

	"google.golang.org/grpc"

	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/internal/panics"
)

// AuditedService is implemented by a gRPC service to describe its requests in the audit log.
// A service that does not implement it is authenticated, rate-limited and audited too.
type AuditedService interface {
	// BuildAuditRecord sets Service and the fields that come from request, which is a stream's first
	// message, or nil if none arrived. A record with Command counts toward concurrentCommands.
	BuildAuditRecord(request any) audit.Record
}

type callKey struct{}

// FromContext returns the Call of the RPC that ctx belongs to. In a streaming RPC it is complete once
// the first message has been received. It panics if the server lacks the interceptors.
func FromContext(ctx context.Context) *Call {
	return ctx.Value(callKey{}).(*Call)
}

// InterceptUnary is a [grpc.UnaryServerInterceptor] that admits an RPC and writes its audit record.
func (c *Controller) InterceptUnary(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler,
) (response any, err error) {
	if IsPublicMethod(info.FullMethod) {
		return handler(ctx, request)
	}
	principal, err := c.authenticateRPC(ctx)
	call := c.StartAudit(ctx, principal, buildAuditRecord(info.Server, info.FullMethod, request))
	defer call.finishUnlessDetached(&err)
	defer panics.Recover(c.log, &err)
	if err == nil {
		err = call.authorize()
	}
	if err != nil {
		return nil, err
	}
	return handler(context.WithValue(ctx, callKey{}, call), request)
}

// InterceptStream is [Controller.InterceptUnary] for a stream. It authenticates before it reads anything,
// and checks the profile and the rate limit when the handler receives or sends its first message.
func (c *Controller) InterceptStream(
	service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler,
) (err error) {
	if IsPublicMethod(info.FullMethod) {
		return handler(service, stream)
	}
	principal, err := c.authenticateRPC(stream.Context())
	admitted := &admittedStream{
		ServerStream: stream,
		buildRecord:  func(request any) audit.Record { return buildAuditRecord(service, info.FullMethod, request) },
	}
	admitted.call = c.StartAudit(stream.Context(), principal, admitted.buildRecord(nil))
	admitted.ctx = context.WithValue(stream.Context(), callKey{}, admitted.call)
	defer admitted.call.finishUnlessDetached(&err)
	defer panics.Recover(c.log, &err)
	if err != nil {
		return err
	}
	return handler(service, admitted)
}

// IsPublicMethod reports whether fullMethod belongs to gRPC's health or reflection service, which need no token.
func IsPublicMethod(fullMethod string) bool {
	return strings.HasPrefix(fullMethod, "/grpc.")
}

func buildAuditRecord(service any, fullMethod string, request any) audit.Record {
	record := audit.Record{Service: strings.TrimPrefix(path.Dir(fullMethod), "/")}
	if audited, isAudited := service.(AuditedService); isAudited {
		record = audited.BuildAuditRecord(request)
	}
	record.Method = path.Base(fullMethod)
	return record
}

// admittedStream passes no message in either direction until its call is authorized.
type admittedStream struct {
	grpc.ServerStream
	ctx         context.Context
	call        *Call
	buildRecord func(request any) audit.Record

	authorizeOnce sync.Once
	authorizeErr  error
}

func (s *admittedStream) Context() context.Context { return s.ctx }

func (s *admittedStream) RecvMsg(message any) error {
	if err := s.ServerStream.RecvMsg(message); err != nil {
		return err
	}
	return s.authorize(message)
}

func (s *admittedStream) SendMsg(message any) error {
	if err := s.authorize(nil); err != nil {
		return err
	}
	return s.ServerStream.SendMsg(message)
}

func (s *admittedStream) authorize(firstRequest any) error {
	s.authorizeOnce.Do(func() {
		// The audited duration starts at the first message.
		*s.call = *s.call.controller.StartAudit(s.ctx, s.call.Principal, s.buildRecord(firstRequest))
		s.authorizeErr = s.call.authorize()
	})
	return s.authorizeErr
}
