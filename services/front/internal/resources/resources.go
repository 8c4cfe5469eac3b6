// Package resources exposes Azure resources as MCP resources. A resource's URI is "azure:/" followed by its Azure
// resource ID, and its content is the JSON that Azure Resource Manager returns.
package resources

import (
	"context"
	"encoding/json"
	"net/url"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	cloudshellv1 "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/services/front/internal/result"
)

const (
	mimeType   = "application/json"
	pagingHint = " nextLink, if present, is the next page's URI."
)

// Root is the only entry of resources/list. Clients send that request at start-up, so it must not require Azure
// authentication.
var Root = &mcp.Resource{
	URI:         "azure://subscriptions",
	Name:        "subscriptions",
	Title:       "Azure subscriptions",
	MIMEType:    mimeType,
	Description: "The subscriptions that you can see." + pagingHint,
}

// Templates are the URI templates of all other resources. The last one matches any resource ID.
var Templates = []*mcp.ResourceTemplate{
	newTemplate("subscription", "subscriptions/{subscription}", "One subscription, by its ID."),
	newTemplate("resource-groups", "subscriptions/{subscription}/resourceGroups", "A subscription's resource groups."+pagingHint),
	newTemplate("resource-group", "subscriptions/{subscription}/resourceGroups/{group}", "One resource group."),
	newTemplate("resources", "subscriptions/{subscription}/resourceGroups/{group}/resources",
		"The resources in a group."+pagingHint),
	newTemplate("resource", "{+id}",
		"Any resource or collection, by its ID without the leading slash. ?api-version= overrides the newest stable version."),
}

func newTemplate(name, path, description string) *mcp.ResourceTemplate {
	return &mcp.ResourceTemplate{Name: name, URITemplate: "azure://" + path, Description: description, MIMEType: mimeType}
}

// Read fetches the resource at uri. It returns a backend error as a JSON-RPC error, because a resource result has no
// isError field.
func Read(ctx context.Context, backend cloudshellv1.CloudShellServiceClient, uri string) (*mcp.ReadResourceResult, error) {
	parsedURI, err := url.Parse(uri)
	if err != nil {
		return nil, mcp.ResourceNotFoundError(uri)
	}
	response, err := backend.ReadResource(ctx, &cloudshellv1.ReadResourceRequest{
		Id:         "/" + parsedURI.Host + parsedURI.Path,
		ApiVersion: parsedURI.Query().Get("api-version"),
		Page:       parsedURI.Query().Get("page"),
	})
	if err != nil {
		return nil, convertToJSONRPCError(err, uri)
	}
	content := response.GetJson()
	if nextPage := response.GetNextPage(); nextPage != "" {
		parsedURI.RawQuery = url.Values{"page": {nextPage}}.Encode()
		content, err = setNextLink(content, parsedURI.String())
		if err != nil {
			return nil, err
		}
	}
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: uri, MIMEType: mimeType, Text: string(content)}}}, nil
}

// setNextLink returns the JSON object page with its nextLink member set to uri.
func setNextLink(page []byte, uri string) ([]byte, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(page, &fields); err != nil {
		return nil, err
	}
	fields["nextLink"], _ = json.Marshal(uri)
	return json.Marshal(fields)
}

func convertToJSONRPCError(err error, uri string) error {
	message, _ := result.FormatError(err)
	data, _ := json.Marshal(map[string]string{"uri": uri})
	switch status.Code(err) {
	case codes.NotFound, codes.InvalidArgument, codes.PermissionDenied:
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: message, Data: data}
	default:
		return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: message, Data: data}
	}
}
