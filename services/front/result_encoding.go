package front

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// minResultTypeProtocol is the first MCP protocol version that requires the resultType field.
const minResultTypeProtocol = "2026-07-28"

// textResult has the same JSON encoding as an mcp.CallToolResult that contains only text, but is encoded in one pass.
// The SDK's type nests MarshalJSON methods, and encoding/json rescans the output of each one.
type textResult struct {
	mcp.ResultBase
	Content           []textContent `json:"content"`
	StructuredContent any           `json:"structuredContent,omitempty"`
	IsError           bool          `json:"isError,omitempty"`
	ResultType        string        `json:"resultType,omitempty"`
}

// textContent has the same JSON encoding as mcp.TextContent.
type textContent struct {
	Type        string           `json:"type"`
	Text        string           `json:"text"`
	Meta        mcp.Meta         `json:"_meta,omitempty"`
	Annotations *mcp.Annotations `json:"annotations,omitempty"`
}

// optimizeResultEncoding replaces a tool result with an equivalent textResult. It passes on unchanged any result that
// a textResult cannot represent.
func optimizeResultEncoding(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		toolResult, isToolResult := result.(*mcp.CallToolResult)
		if !isToolResult || err != nil {
			return result, err
		}
		converted, ok := convertToTextResult(toolResult)
		if !ok {
			return result, nil
		}
		// The SDK sets resultType only on its own result types.
		if request.(*mcp.CallToolRequest).ProtocolVersion() >= minResultTypeProtocol {
			converted.ResultType = "complete"
		}
		return converted, nil
	}
}

// convertToTextResult returns false if result requests client input or has content other than text.
func convertToTextResult(result *mcp.CallToolResult) (*textResult, bool) {
	if result.InputRequests != nil || result.RequestState != "" {
		return nil, false
	}
	converted := &textResult{
		Content:           make([]textContent, len(result.Content)),
		StructuredContent: result.StructuredContent,
		IsError:           result.IsError,
	}
	converted.Meta = result.Meta
	for i, content := range result.Content {
		text, isText := content.(*mcp.TextContent)
		if !isText {
			return nil, false
		}
		converted.Content[i] = textContent{Type: "text", Text: text.Text, Meta: text.Meta, Annotations: text.Annotations}
	}
	return converted, true
}
