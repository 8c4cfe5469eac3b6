package front

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/services/front/internal/httptransport"
)

// auditRejection writes the audit record of a call that was rejected before it reached a backend.
func (s *Server) auditRejection(ctx context.Context, method string, rejection error, command ...string) {
	authInfo, isAuthenticated := httptransport.AuthInfoFromContext(ctx)
	if !isAuthenticated {
		// Authentication is disabled, so this returns the local user.
		authInfo.Principal, _ = s.admission.Authenticate(ctx, "")
	}
	record := audit.Record{Service: "front", Method: method, Command: command}
	s.admission.StartAudit(ctx, authInfo.Principal, record).Finish(rejection)
}

// getCommand returns the argument list or the script of a gRPC request, or nil if it has neither.
func getCommand(request any) []string {
	switch request := request.(type) {
	case interface{ GetCommand() []string }:
		return request.GetCommand()
	case interface{ GetCommand() string }:
		return []string{request.GetCommand()}
	}
	return nil
}

// auditUnknownTools audits the tools/call requests that the SDK rejects without calling a tool handler.
func (s *Server) auditUnknownTools(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		if _, isToolCall := request.(*mcp.CallToolRequest); isToolCall && err != nil {
			s.auditRejection(ctx, method, invalidRequest.Rejectf("There is no such tool."))
		}
		return result, err
	}
}
