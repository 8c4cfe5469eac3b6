// Package tools defines the MCP tools. Each Tool value contains a tool's name, description, schemas and handler.
// The definitions are public API, and a test compares them with the snapshots in testdata.
package tools

import (
	"context"
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	cloudshellv1 "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/services/front/internal/arguments"
	"github.com/azshelter/azshelter/services/front/internal/result"
)

// All contains every tool, in the order of tools/list.
var All = []Tool{shellExecute, azureCLI, azureShell, azureShellReconnect, azureJobOutput, azureJobCancel}

// Backends are the gRPC clients that the tools call.
type Backends struct {
	Exec       execv1.ExecServiceClient
	CloudShell cloudshellv1.CloudShellServiceClient
}

// Tool is one MCP tool.
type Tool struct {
	name         string
	inputSchema  *jsonschema.Schema
	outputSchema *jsonschema.Schema // nil if the result has no structured content
	// isEnabled reports whether tools/list includes the tool.
	isEnabled func(Capabilities) bool
	// describe returns the tool's description and annotations.
	describe func(Capabilities) (string, mcp.ToolAnnotations)
	// prepareCall reads the arguments, without side effects. The returned function is called only if all are valid.
	prepareCall func(*arguments.Arguments) callFunc
}

// callFunc sends a prepared request to a backend, and converts the response.
type callFunc func(context.Context, Backends) *mcp.CallToolResult

// Name returns the tool's MCP name.
func (t Tool) Name() string { return t.name }

// Call runs the tool. It returns every failure as a tool result, because clients show those to the model.
// If hasValidArguments is false, no backend was called.
func (t Tool) Call(
	ctx context.Context, backends Backends, rawArguments json.RawMessage,
) (_ *mcp.CallToolResult, hasValidArguments bool) {
	args := arguments.Parse(rawArguments, t.inputSchema)
	callBackend := t.prepareCall(args)
	if err := args.Err(); err != nil {
		return result.Error("Input validation error: " + err.Error() + ". Nothing was run."), false
	}
	return callBackend(ctx, backends), true
}

// BuildDefinition returns the tool's entry in tools/list for a caller with the given capabilities.
func (t Tool) BuildDefinition(capabilities Capabilities) *mcp.Tool {
	description, annotations := t.describe(capabilities)
	definition := &mcp.Tool{
		Name:        t.name,
		Title:       annotations.Title,
		Description: description,
		Annotations: &annotations,
		InputSchema: t.inputSchema,
	}
	// OutputSchema is an interface, so a nil pointer would be encoded as null instead of being omitted.
	if t.outputSchema != nil {
		definition.OutputSchema = t.outputSchema
	}
	return definition
}

// newErrorResult converts the error of an RPC that does not run a command.
func newErrorResult(err error) *mcp.CallToolResult {
	message, _ := result.FormatError(err)
	return result.Error(message)
}

// formatRunError formats the error of an RPC that runs a command, followed by whether the command was executed.
func formatRunError(err error) string {
	message, stateMessage := result.FormatError(err)
	return message + "\n" + stateMessage
}
