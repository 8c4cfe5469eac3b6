package errcode

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc/status"

	"github.com/azshelter/azshelter/internal/rpcerror"
	"github.com/azshelter/azshelter/internal/textlimit"
)

// maxQuotedBytes limits the text of another program or service that a message includes.
const maxQuotedBytes = 1000

// ErrStopping is returned to a call that arrives or is in flight during shutdown.
var ErrStopping = Stopping.Rejectf("azshelter is stopping. Try again after it has restarted.")

// Error is an error with a message for the caller. It is immutable.
type Error struct {
	Code  Code
	State rpcerror.ExecutionState

	message    string
	retryAfter time.Time
}

func (e *Error) Error() string { return e.message }

// ErrorInfo lets [rpcerror.ParseErrorInfo] read e before it is converted to a status, as a span does.
func (e *Error) ErrorInfo() (reason string, state rpcerror.ExecutionState) {
	return e.Code.Reason, e.State
}

// Errorf returns an [Error]. The message reaches a model or a person unchanged, so it consists of complete
// sentences: the cause, then the remediation.
func (c Code) Errorf(state rpcerror.ExecutionState, format string, args ...any) error {
	return &Error{Code: c, State: state, message: fmt.Sprintf(format, args...)}
}

// Rejectf is [Code.Errorf] for an error that occurred before the command was executed.
func (c Code) Rejectf(format string, args ...any) error {
	return c.Errorf(rpcerror.NotExecuted, format, args...)
}

// FromContextError returns the error for a call whose ctx is done.
func FromContextError(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return DeadlineExceeded.Rejectf("The call's deadline was exceeded.")
	}
	return Cancelled.Rejectf("The call was cancelled.")
}

// WithJobID returns err with the execution state of its job and, if the job may still be running, with jobID.
func WithJobID(err error, jobID string, state rpcerror.ExecutionState) error {
	if err == nil || state == rpcerror.NotExecuted {
		return err
	}
	code := GetCode(err)
	if code == JobLost || code == JobNotFound {
		return code.Errorf(state, "%s", Message(err))
	}
	return code.Errorf(state, "%s That does not stop job %s: read its output before running its command again.",
		Message(err), jobID)
}

// WithRetryAfter returns err with the earliest time at which Azure accepts another request.
func WithRetryAfter(err error, retryAfter time.Time) error {
	_, state := rpcerror.ParseErrorInfo(err)
	return &Error{Code: GetCode(err), State: state, message: Message(err), retryAfter: retryAfter}
}

// RetryAfter returns the time that [WithRetryAfter] added to err, or the zero time.
func RetryAfter(err error) time.Time {
	if typed, ok := errors.AsType[*Error](err); ok {
		return typed.retryAfter
	}
	return time.Time{}
}

// GetCode returns the code of an [Error], or of the gRPC status that it was converted to.
// For any other error it returns [Internal].
func GetCode(err error) Code {
	if typed, ok := errors.AsType[*Error](err); ok {
		return typed.Code
	}
	if reason, _ := rpcerror.ParseErrorInfo(err); reason != "" {
		return Code{status.Code(err), reason}
	}
	return Internal
}

// Message returns the text of err, without the prefix that a gRPC status has. It returns "" for nil.
func Message(err error) string {
	return status.Convert(err).Message()
}

// SanitizeText converts the output of another program or service to one truncated line of valid UTF-8.
func SanitizeText(text string) string {
	line := strings.Join(strings.Fields(text), " ")
	return textlimit.Truncate(strings.ToValidUTF8(line, "?"), maxQuotedBytes)
}
