package result

import (
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/status"

	"github.com/azshelter/azshelter/internal/rpcerror"
)

var executionStateMessages = map[rpcerror.ExecutionState]string{
	rpcerror.NotExecuted:      "The command did not run.",
	rpcerror.Executed:         "The command was started, so do not simply run it again.",
	rpcerror.ExecutionUnknown: "The command may have run, in whole or in part: check before you run it again.",
}

// Error returns a result with isError set, for a call that was rejected or failed.
func Error(text string) *mcp.CallToolResult {
	result := Text(text)
	result.IsError = true
	return result
}

// FormatError formats a backend's error, and a message that states whether the command was executed.
func FormatError(err error) (cause, stateMessage string) {
	reason, state := rpcerror.ParseErrorInfo(err)
	cause = status.Convert(err).Message()
	if reason == "" {
		cause = fmt.Sprintf("The call to the azshelter service failed (%s): %s", status.Code(err), cause)
	}
	return cause, executionStateMessages[state]
}
