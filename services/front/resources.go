package front

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/azshelter/azshelter/services/front/internal/httptransport"
	"github.com/azshelter/azshelter/services/front/internal/resources"
)

func (s *Server) addResources() {
	readResource := func(ctx context.Context, request *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		ctx, cancel := httptransport.WithClientCancellation(ctx)
		defer cancel()
		return resources.Read(ctx, s.backends.CloudShell, request.Params.URI)
	}
	s.mcpServer.AddResource(resources.Root, readResource)
	for _, template := range resources.Templates {
		s.mcpServer.AddResourceTemplate(template, readResource)
	}
}

// filterResourceLists empties the resource and template lists for a caller without Azure access.
func (s *Server) filterResourceLists(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		if err != nil {
			return result, err
		}
		switch list := result.(type) {
		case *mcp.ListResourcesResult:
			if !s.getCapabilities(ctx).HasAzure() {
				list.Resources = []*mcp.Resource{}
			}
		case *mcp.ListResourceTemplatesResult:
			if !s.getCapabilities(ctx).HasAzure() {
				list.ResourceTemplates = []*mcp.ResourceTemplate{}
			}
		}
		return result, nil
	}
}
