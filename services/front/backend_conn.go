package front

import (
	"context"
	"path"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/panics"
	"github.com/azshelter/azshelter/internal/rpc"
	"github.com/azshelter/azshelter/internal/rpcerror"
	"github.com/azshelter/azshelter/services/front/internal/httptransport"
)

var (
	serviceDisabled = rpcerror.Code{GRPCCode: codes.PermissionDenied, Reason: rpcerror.Reason("SERVICE_OFF")}
	invalidRequest  = rpcerror.Code{GRPCCode: codes.InvalidArgument, Reason: rpcerror.Reason("INVALID_REQUEST")}
)

// backendConn is a gRPC connection that forwards the caller's bearer token. A backend authenticates that token itself,
// and does not trust the front.
type backendConn struct {
	grpc.ClientConnInterface // nil if the service is disabled
	server                   *Server
	// shouldForwardAzureTokens is true only for cloudshell-session.
	shouldForwardAzureTokens bool
}

// Invoke implements grpc.ClientConnInterface. It audits an RPC that was rejected before it reached the backend.
func (c backendConn) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) (err error) {
	// tools/list calls Invoke on separate goroutines, which recoverPanics does not cover.
	defer panics.Recover(c.server.log, &err)
	err = c.invokeWithCredentials(ctx, method, request, response, options)
	methodName := path.Base(method)
	if isRejectedBeforeBackend(err) && methodName != "Describe" {
		c.server.auditRejection(ctx, methodName, err, getCommand(request)...)
	}
	return err
}

func (c backendConn) invokeWithCredentials(
	ctx context.Context, method string, request, response any, options []grpc.CallOption,
) error {
	if c.ClientConnInterface == nil {
		return serviceDisabled.Rejectf("The operator has disabled this tool's service.")
	}
	if authInfo, isAuthenticated := httptransport.AuthInfoFromContext(ctx); isAuthenticated {
		headers := metadata.Pairs(
			"authorization", "Bearer "+authInfo.Token,
			rpc.CallerHeader, auth.HashToken(authInfo.Caller.ID),
		)
		if c.shouldForwardAzureTokens {
			if !isPrintableASCII(strings.Join(authInfo.AzureTokens, "")) {
				return invalidRequest.Rejectf("The %s header must contain only printable ASCII.", httptransport.AzureTokenHeader)
			}
			headers.Set(httptransport.AzureTokenHeader, authInfo.AzureTokens...)
		}
		ctx = metadata.NewOutgoingContext(ctx, headers)
	}
	return c.ClientConnInterface.Invoke(ctx, method, request, response, options...)
}

// isRejectedBeforeBackend reports whether err is a rejection that no backend has audited. A backend's own errors have
// a reason from its ErrorReason enum.
func isRejectedBeforeBackend(err error) bool {
	reason, state := rpcerror.ParseErrorInfo(err)
	return state == rpcerror.NotExecuted && !strings.HasPrefix(reason, "ERROR_REASON_")
}

func isPrintableASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
