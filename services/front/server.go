// Package front is the MCP server. It translates each tool call into one gRPC call to a backend, and the response into
// a tool result. It stores no state between calls.
//
// To add a tool, define it in internal/tools and list it in tools.All.
package front

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"runtime/debug"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/connlimit"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/internal/version"
	cloudshellv1 "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/services/front/internal/httptransport"
	"github.com/azshelter/azshelter/services/front/internal/jsonrpccodec"
	"github.com/azshelter/azshelter/services/front/internal/stdio"
	"github.com/azshelter/azshelter/services/front/internal/tools"
)

// maxRequestBytes is large enough for the maximum stdin after JSON escaping.
const maxRequestBytes = 16 << 20

// Server is the MCP server that all clients share.
type Server struct {
	mcpServer *mcp.Server
	backends  tools.Backends
	// hasExec and hasCloudShell are false for a disabled service.
	hasExec       bool
	hasCloudShell bool
	admission     *admission.Controller
	log           *slog.Logger
}

// New returns a server that calls the given backends. A nil connection disables that backend's tools.
func New(execConn, cloudShellConn grpc.ClientConnInterface, controller *admission.Controller, log *slog.Logger) *Server {
	s := &Server{hasExec: execConn != nil, hasCloudShell: cloudShellConn != nil, admission: controller, log: log}
	s.backends = tools.Backends{
		Exec: execv1.NewExecServiceClient(backendConn{ClientConnInterface: execConn, server: s}),
		CloudShell: cloudshellv1.NewCloudShellServiceClient(
			backendConn{ClientConnInterface: cloudShellConn, server: s, shouldForwardAzureTokens: true},
		),
	}
	s.mcpServer = mcp.NewServer(&mcp.Implementation{Name: "azshelter", Version: version.String()}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{
			Tools:     &mcp.ToolCapabilities{},
			Resources: &mcp.ResourceCapabilities{},
			// The SDK always handles prompts/list, and MCP requires a server to declare what it handles.
			Prompts: &mcp.PromptCapabilities{},
		},
		// The tool descriptions contain the caller's commands and directories.
		SetCacheable: func(_ context.Context, _ mcp.Request, cacheable *mcp.Cacheable) { cacheable.CacheScope = "private" },
	})
	for _, tool := range tools.All {
		s.mcpServer.AddTool(tool.BuildDefinition(tools.Capabilities{}), s.newToolHandler(tool))
	}
	s.addResources()
	s.mcpServer.AddReceivingMiddleware(
		s.recoverPanics,
		traceRequests,
		s.auditUnknownTools,
		s.filterToolList,
		s.filterResourceLists,
		optimizeResultEncoding,
	)
	return s
}

// NewHTTPServer returns a server for stateless Streamable HTTP at /mcp. publicURL is the URL that clients use for that
// endpoint; if it is nil, the URL is derived from each request.
func (s *Server) NewHTTPServer(publicURL *url.URL) *http.Server {
	handler := httptransport.NewHandler(s.mcpServer, maxRequestBytes, s.admission, publicURL)
	return httptransport.NewServer(handler, connlimit.TransferTimeout, s.log)
}

// StdioConnection is the connection to one client over an input and an output stream.
type StdioConnection = stdio.Connection

// ConnectStdio starts serving one client in the background.
func (s *Server) ConnectStdio(in io.Reader, out io.Writer) (*StdioConnection, error) {
	connection := stdio.New(in, out, maxRequestBytes)
	ctx := jsonrpccodec.WithArgumentSource(context.Background(), connection.EnableArgumentDetaching())
	_, err := s.mcpServer.Connect(ctx, connection, nil)
	return connection, err
}

func (s *Server) newToolHandler(tool tools.Tool) mcp.ToolHandler {
	return func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		ctx, cancel := httptransport.WithClientCancellation(ctx)
		defer cancel()
		stopProgress := startProgressNotifications(ctx, request)
		defer stopProgress()
		result, hasValidArguments := tool.Call(ctx, s.backends, jsonrpccodec.GetArguments(ctx, request))
		if !hasValidArguments {
			s.auditRejection(ctx, tool.Name(), invalidRequest.Rejectf("The arguments are not valid."))
		}
		return result, nil
	}
}

// filterToolList replaces the result of tools/list with the tools and descriptions that apply to the caller.
func (s *Server) filterToolList(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		if list, ok := result.(*mcp.ListToolsResult); ok && err == nil {
			list.Tools = s.getCapabilities(ctx).ListTools()
		}
		return result, err
	}
}

// getCapabilities requests the caller's capabilities from the backends. For a backend that does not respond, it uses
// the caller's profile in the front's own policy.
func (s *Server) getCapabilities(ctx context.Context) tools.Capabilities {
	canRunCommands := s.hasExec
	azureAccess := policy.AzureFull
	if authInfo, isAuthenticated := httptransport.AuthInfoFromContext(ctx); isAuthenticated {
		profile := cmp.Or(authInfo.Profile, &policy.Profile{})
		canRunCommands = canRunCommands && len(profile.Commands) > 0
		azureAccess = profile.Azure
	}
	if !s.hasCloudShell {
		azureAccess = policy.AzureNone
	}
	return s.backends.GetCapabilities(ctx).WithPolicyFallback(canRunCommands, azureAccess)
}

// recoverPanics converts a panic in a handler into a JSON-RPC error. The SDK would let it terminate the process.
func (s *Server) recoverPanics(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (result mcp.Result, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				s.log.Error("bug: a request panicked", "method", method, "cause", cause, "stack", string(debug.Stack()))
				err = &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "Internal error in azshelter; see the server log."}
			}
		}()
		return next(ctx, method, request)
	}
}
