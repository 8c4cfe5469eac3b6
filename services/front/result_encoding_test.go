package front

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// callTool returns the decoded JSON-RPC response of a server whose only tool returns result.
func callTool(t *testing.T, protocol string, result mcp.CallToolResult, middleware ...mcp.Middleware) map[string]any {
	t.Helper()
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	tool := &mcp.Tool{Name: "tool", InputSchema: &jsonschema.Schema{Type: "object"}}
	server.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return &result, nil })
	server.AddReceivingMiddleware(middleware...)
	options := &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)

	meta := "{}"
	if protocol >= minResultTypeProtocol {
		meta = `{"io.modelcontextprotocol/protocolVersion":"` + protocol + `",
			"io.modelcontextprotocol/clientInfo":{"name":"test","version":"1"},
			"io.modelcontextprotocol/clientCapabilities":{"roots":{}}}`
	}
	body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"tool","_meta":` + meta + `}}`
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/mcp", strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	request.Header.Set("Mcp-Protocol-Version", protocol)
	request.Header.Set("Mcp-Method", "tools/call")
	request.Header.Set("Mcp-Name", "tool")
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request)

	var response map[string]any
	if err := json.Unmarshal(recorder.Body.Bytes(), &response); err != nil || response["result"] == nil {
		t.Fatalf("expected a result, got status %d and %s", recorder.Code, recorder.Body)
	}
	return response
}

func TestOptimizeResultEncoding_MatchesTheSDK(t *testing.T) {
	text := &mcp.TextContent{Text: "<é>\n"}
	annotatedText := &mcp.TextContent{Meta: mcp.Meta{"a": 1}, Annotations: &mcp.Annotations{Priority: 0.5}}
	embedded := &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "azure://a", Text: "{}"}}
	for name, result := range map[string]mcp.CallToolResult{
		"no content":         {},
		"text":               {Content: []mcp.Content{text, &mcp.TextContent{}}},
		"annotated text":     {Content: []mcp.Content{annotatedText}},
		"result metadata":    {Content: []mcp.Content{text}, Meta: mcp.Meta{"b": "c"}},
		"structured content": {Content: []mcp.Content{text}, StructuredContent: map[string]int{"exit_code": 1}},
		"error":              {Content: []mcp.Content{text}, IsError: true},
		"image":              {Content: []mcp.Content{text, &mcp.ImageContent{Data: []byte{1}, MIMEType: "image/png"}}},
		"audio":              {Content: []mcp.Content{&mcp.AudioContent{Data: []byte{2}, MIMEType: "audio/wav"}}},
		"resource link":      {Content: []mcp.Content{&mcp.ResourceLink{URI: "azure://a", Name: "a"}}},
		"embedded resource":  {Content: []mcp.Content{embedded}, IsError: true},
		"input requests":     {InputRequests: mcp.InputRequestMap{"input": &mcp.ElicitParams{Message: "name"}}},
		"request state":      {RequestState: "state"},
	} {
		protocols := []string{minResultTypeProtocol}
		// Older protocol versions cannot return an input request in a result.
		if result.InputRequests == nil && result.RequestState == "" {
			protocols = append(protocols, "2025-06-18")
		}
		for _, protocol := range protocols {
			t.Run(name+"/"+protocol, func(t *testing.T) {
				expected := callTool(t, protocol, result)
				actual := callTool(t, protocol, result, optimizeResultEncoding)
				if diff := cmp.Diff(expected, actual); diff != "" {
					t.Error(diff)
				}
			})
		}
	}
}

// This test fails when an SDK upgrade adds a field that convertToTextResult would drop.
func TestConvertToTextResult_HandlesEverySDKField(t *testing.T) {
	for sdkType, expected := range map[reflect.Type][]string{
		reflect.TypeFor[mcp.CallToolResult](): {"Meta", "Content", "StructuredContent", "IsError", "InputRequests", "RequestState"},
		reflect.TypeFor[mcp.TextContent]():    {"Text", "Meta", "Annotations"},
	} {
		var actual []string
		for field := range sdkType.Fields() {
			if field.IsExported() {
				actual = append(actual, field.Name)
			}
		}
		if diff := cmp.Diff(expected, actual); diff != "" {
			t.Errorf("the fields of %s changed; update convertToTextResult:\n%s", sdkType, diff)
		}
	}
}

func TestClassifyError_DetectsToolErrorsInBothResultTypes(t *testing.T) {
	for _, result := range []mcp.Result{&textResult{IsError: true}, &mcp.CallToolResult{IsError: true}} {
		if actual := classifyError(result, nil); actual != "tool_error" {
			t.Errorf("%T: got %q, expected tool_error", result, actual)
		}
	}
}
