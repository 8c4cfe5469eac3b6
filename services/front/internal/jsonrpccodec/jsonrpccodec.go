// Package jsonrpccodec decodes and encodes JSON-RPC messages, so that all transports validate them identically.
package jsonrpccodec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// SessionIDHeader identifies an HTTP client, for cancellation only. The server generates the value and does not store it.
const SessionIDHeader = "Mcp-Session-Id"

// MaxBatchSize is the maximum number of messages in a batch.
const MaxBatchSize = 100

const (
	byteOrderMark = "\uFEFF"

	parseErrorMessage     = "The message is not valid JSON. Send one JSON-RPC message per line or per HTTP request."
	invalidRequestMessage = `The message is not a JSON-RPC request: it needs "jsonrpc": "2.0", a method that is a string, ` +
		"an id that is a string or a number, and at most 1,000 levels of nesting."
)

// TrimMessage removes a leading byte order mark and surrounding whitespace.
func TrimMessage(data []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(data, []byte(byteOrderMark)))
}

// Decode returns the message in data, or an encoded error response if data is not a valid message.
func Decode(data []byte) (message jsonrpc.Message, errorResponse []byte) {
	// The SDK's decoder would ignore anything after the first JSON value.
	if !json.Valid(data) {
		return nil, encodeErrorsForMessage(data, jsonrpc.CodeParseError, parseErrorMessage)
	}
	message, err := jsonrpc.DecodeMessage(data)
	if err == nil && hasRequiredFields(message) {
		return message, nil
	}
	var fields struct{ ID any }
	_ = json.Unmarshal(data, &fields) // On failure, the response has a null id.
	id, _ := jsonrpc.MakeID(fields.ID)
	return nil, EncodeError(id.Raw(), jsonrpc.CodeInvalidRequest, invalidRequestMessage)
}

func hasRequiredFields(message jsonrpc.Message) bool {
	switch message := message.(type) {
	case *jsonrpc.Request:
		// Only a notification may omit the id. Any other method would be executed without a response.
		return message.IsCall() || strings.HasPrefix(message.Method, "notifications/")
	case *jsonrpc.Response:
		return message.Result != nil || message.Error != nil
	}
	return true
}

// Encode is like jsonrpc.EncodeMessage, but does not rescan a response's result, which is already encoded.
func Encode(message jsonrpc.Message) ([]byte, error) {
	response, isResponse := message.(*jsonrpc.Response)
	if !isResponse || response.Error != nil {
		return jsonrpc.EncodeMessage(message)
	}
	id, err := json.Marshal(response.ID.Raw())
	return slices.Concat([]byte(`{"jsonrpc":"2.0","id":`), id, []byte(`,"result":`), response.Result, []byte("}")), err
}

// EncodeBatch joins encoded messages into a batch.
func EncodeBatch(messages [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(messages, []byte(",")), []byte("]"))
}

// EncodeError returns an error response. Unlike the SDK's encoder, it can write a null id.
func EncodeError(id any, code int64, message string) []byte {
	response, _ := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": id, "error": jsonrpc.Error{Code: code, Message: message}})
	return response
}

// EncodeBatchTooLarge returns the error response to a batch of more than MaxBatchSize messages.
func EncodeBatchTooLarge(batch []byte) []byte {
	message := fmt.Sprintf("A batch may contain at most %d messages.", MaxBatchSize)
	return encodeErrorsForMessage(batch, jsonrpc.CodeInvalidRequest, message)
}
