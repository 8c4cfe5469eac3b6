// Package errcode defines the error type with which exec's packages reject or fail a call.
//
// An [Error] keeps its format and arguments. The RPC handler formats it once, for the [setting.Source] in use, and
// converts its [Code] to a gRPC status.
package errcode

import (
	"errors"
	"time"

	"github.com/azshelter/azshelter/services/exec/internal/setting"
)

// Code classifies an [Error]. ErrorReason in exec.proto documents the values.
type Code int

// The error codes. Unknown is that of any error which is not an [Error].
const (
	Unknown Code = iota
	InvalidRequest
	CommandNotAllowed
	CommandNotFound
	PathNotAllowed
	SandboxUnavailable
	Busy
	Cancelled
	DeadlineExceeded
	Stopping
	Internal
)

// Error is a rejected or failed call. Its message reaches the caller, so it consists of complete sentences: the
// cause, then the remediation.
type Error struct {
	Code Code
	// MayHaveRun is false if no program was started.
	MayHaveRun bool
	// RetryDelay, if not zero, is how long the caller should wait before it retries.
	RetryDelay time.Duration

	format string
	args   []any
}

// Rejectf returns an [Error] for a call that started no program. args may contain [setting.Text] values.
func (c Code) Rejectf(format string, args ...any) error {
	return &Error{Code: c, format: format, args: args}
}

// RetryAfterf is [Code.Rejectf] for a call that may succeed after delay.
func (c Code) RetryAfterf(delay time.Duration, format string, args ...any) error {
	return &Error{Code: c, RetryDelay: delay, format: format, args: args}
}

// Failf is [Code.Rejectf] for a call that may have started a program.
func (c Code) Failf(format string, args ...any) error {
	return &Error{Code: c, MayHaveRun: true, format: format, args: args}
}

// Error returns the message for [setting.Environment].
func (e *Error) Error() string { return e.FormatMessage(setting.Environment) }

// FormatMessage returns the message with the setting names of source.
func (e *Error) FormatMessage(source setting.Source) string {
	return source.Sprintf(e.format, e.args...)
}

// FormatMessage is [Error.FormatMessage] for any error.
func FormatMessage(err error, source setting.Source) string {
	if callErr, ok := errors.AsType[*Error](err); ok {
		return callErr.FormatMessage(source)
	}
	return err.Error()
}

// GetCode returns the code of the [Error] in err's chain, or Unknown.
func GetCode(err error) Code {
	if callErr, ok := errors.AsType[*Error](err); ok {
		return callErr.Code
	}
	return Unknown
}
