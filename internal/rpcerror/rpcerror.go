// Package rpcerror builds and parses the errors that services return: a gRPC status whose ErrorInfo has the reason
// and reports whether the command was executed.
package rpcerror

import (
	"errors"
	"fmt"
	"math"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
)

const (
	domain            = "azshelter"
	executionStateKey = "ran"
)

// ExecutionState tells a caller whether sending the command again is safe.
type ExecutionState string

// The values of the "ran" key in ErrorInfo's metadata.
const (
	NotExecuted      ExecutionState = "no"
	Executed         ExecutionState = "yes"
	ExecutionUnknown ExecutionState = "unknown"
)

// Reason is an ErrorInfo reason for shared packages, which cannot use one service's ErrorReason enum.
type Reason string

func (r Reason) String() string { return string(r) }

// Code pairs a gRPC code with a value of the service's ErrorReason enum.
type Code struct {
	GRPCCode codes.Code
	Reason   fmt.Stringer
}

// Rejectf returns a status with the execution state NotExecuted.
func (c Code) Rejectf(format string, args ...any) error {
	return c.Errorf(NotExecuted, format, args...)
}

// RetryAfterf is [Code.Rejectf] for an RPC that may succeed after delay, which it adds to the message and as RetryInfo.
func (c Code) RetryAfterf(delay time.Duration, format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	rejection := status.Convert(c.Rejectf("%s Try again in %.0f s.", message, math.Ceil(delay.Seconds())))
	detailed, err := rejection.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(delay)})
	if err != nil {
		return rejection.Err()
	}
	return detailed.Err()
}

// Errorf returns a status with an ErrorInfo. A model or a user reads the message unchanged, so it must consist of
// complete sentences: first the cause, then the fix.
func (c Code) Errorf(state ExecutionState, format string, args ...any) error {
	base := status.Newf(c.GRPCCode, format, args...)
	detailed, err := base.WithDetails(&errdetails.ErrorInfo{
		Domain:   domain,
		Reason:   c.Reason.String(),
		Metadata: map[string]string{executionStateKey: string(state)},
	})
	if err != nil {
		return base.Err()
	}
	return detailed.Err()
}

// ParseErrorInfo returns the reason and execution state of err. For an error without azshelter's ErrorInfo, such as
// a transport error, it returns "" and ExecutionUnknown.
func ParseErrorInfo(err error) (reason string, state ExecutionState) {
	if typed, ok := errors.AsType[typedError](err); ok {
		return typed.ErrorInfo()
	}
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetDomain() == domain {
			return info.GetReason(), ExecutionState(info.GetMetadata()[executionStateKey])
		}
	}
	return "", ExecutionUnknown
}

// typedError is a service's own error type, which its handlers have not yet converted to a status.
type typedError interface {
	error
	ErrorInfo() (reason string, state ExecutionState)
}
