package jsonrpccodec

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The SDK scans a request's params several times in each of its layers, which dominates the cost of a call with a
// large stdin. It never interprets a tool's arguments, so a transport can pass them to the tool handler directly:
//
//  1. The transport calls DetachArguments, gives the remainder to the SDK, and keeps the arguments with the request.
//  2. It adds an ArgumentSource to the context from which the SDK derives the handler's context.
//  3. The tool handler calls GetArguments instead of reading Params.Arguments.
//
// No input schema may use x-mcp-header, because the SDK would compare that header with the placeholder.

const (
	// minDetachedBytes is the size below which an additional scan costs more than it saves.
	minDetachedBytes = 4 << 10
	// maxNestingDepth is the SDK's limit, which it cannot apply to detached arguments.
	maxNestingDepth = 1000
	// argumentsPlaceholder is not an object, so a handler that reads Params.Arguments rejects the call.
	argumentsPlaceholder = `"detached"`
)

// DetachArguments splits a large tools/call request into its arguments, which alias data, and a remainder with a
// placeholder for them. For any other message it returns data and nil. That includes a message with duplicate names,
// invalid Unicode, excessive nesting or invalid params, so error responses do not depend on a message's size.
func DetachArguments(data []byte) (remainder []byte, arguments jsontext.Value) {
	if len(data) < minDetachedBytes {
		return data, nil
	}
	start, end := findArguments(data)
	if end-start < minDetachedBytes {
		return data, nil
	}
	remainder = slices.Concat(data[:start], []byte(argumentsPlaceholder), data[end:])
	// The SDK's error for invalid params quotes them, and must not quote the placeholder.
	var request struct {
		Method string                `json:"method"`
		Params mcp.CallToolParamsRaw `json:"params"`
	}
	if err := json.Unmarshal(remainder, &request); err != nil || request.Method != "tools/call" {
		return data, nil
	}
	return remainder, data[start:end:end]
}

// findArguments returns the offsets of the object at /params/arguments. It returns an empty range if there is none, or
// if data does not start with an object that is strictly valid JSON and within maxNestingDepth.
func findArguments(data []byte) (start, end int) {
	const paramsDepth = 2
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data)) // The decoder reads a bytes.Buffer without copying it.
	if decoder.PeekKind() != '{' {
		return 0, 0
	}
	var isInParams, isAtArguments bool
	for {
		token, err := decoder.ReadToken()
		depth := decoder.StackDepth()
		switch {
		case err != nil || depth > maxNestingDepth:
			return 0, 0
		case depth == 0:
			return start, end
		case depth == 1:
			isInParams = isMemberName(decoder, token, "params")
		case !isInParams || end > 0:
			// The remaining tokens are only validated.
		case start == 0 && depth == paramsDepth && isMemberName(decoder, token, "arguments"):
			isAtArguments = true
		case isAtArguments && start == 0:
			if token.Kind() != '{' {
				return 0, 0
			}
			start = int(decoder.InputOffset()) - len("{")
		case start > 0 && depth == paramsDepth:
			end = int(decoder.InputOffset())
		}
	}
}

// isMemberName reports whether token, which decoder has just read, is an object member's name and equals name.
func isMemberName(decoder *jsontext.Decoder, token jsontext.Token, name string) bool {
	kind, tokenCount := decoder.StackIndex(decoder.StackDepth())
	return kind == '{' && tokenCount%2 == 1 && token.String() == name
}

// ArgumentSource returns the detached arguments of the in-flight request with the given id, or nil if it has none.
type ArgumentSource func(id jsonrpc.ID) jsontext.Value

type argumentSourceKey struct{}

// WithArgumentSource returns a child of ctx in which GetArguments uses source.
func WithArgumentSource(ctx context.Context, source ArgumentSource) context.Context {
	return context.WithValue(ctx, argumentSourceKey{}, source)
}

// GetArguments returns the arguments of request, whether or not they were detached. ctx is the tool handler's context.
func GetArguments(ctx context.Context, request *mcp.CallToolRequest) jsontext.Value {
	if source, ok := ctx.Value(argumentSourceKey{}).(ArgumentSource); ok {
		if arguments := source(request.ID); arguments != nil {
			return arguments
		}
	}
	return request.Params.Arguments
}
