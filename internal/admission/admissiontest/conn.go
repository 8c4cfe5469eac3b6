// Package admissiontest lets a test call a service's unary handlers through the admission interceptor without a
// transport, so that it sees the handler's own error after it cancels a call.
package admissiontest

import (
	"context"
	"log/slog"
	"path"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/policy"
)

// NewLocalController returns a controller without authentication or an audit log, whose one caller has profile.
func NewLocalController(profile policy.Profile) *admission.Controller {
	source := policy.NewStaticSource(policy.NewLocalUserPolicy(profile))
	return admission.New(source, false, nil, slog.New(slog.DiscardHandler))
}

// Conn implements [grpc.ClientConnInterface]. A call's metadata is the incoming metadata of its context.
type Conn struct {
	Controller  *admission.Controller
	Description *grpc.ServiceDesc
	Service     any
}

// Invoke calls the handler of fullMethod on the calling goroutine.
func (c Conn) Invoke(ctx context.Context, fullMethod string, request, response any, _ ...grpc.CallOption) error {
	decode := func(target any) error {
		proto.Merge(target.(proto.Message), request.(proto.Message))
		return nil
	}
	for _, method := range c.Description.Methods {
		if method.MethodName != path.Base(fullMethod) {
			continue
		}
		result, err := method.Handler(c.Service, ctx, decode, c.Controller.InterceptUnary)
		if err == nil {
			proto.Merge(response.(proto.Message), result.(proto.Message))
		}
		return err
	}
	return status.Errorf(codes.Unimplemented, "unknown method %s", fullMethod)
}

// NewStream always fails: a stream needs a transport.
func (Conn) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, status.Error(codes.Unimplemented, "admissiontest.Conn supports only unary RPCs")
}
