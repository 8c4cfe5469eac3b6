// Package panics converts a panic into the error of one call, so that the process and its other calls continue.
// A panic can be recovered only on its own goroutine, so each goroutine that works for a call needs this.
package panics

import (
	"log/slog"
	"runtime/debug"

	"google.golang.org/grpc/codes"

	"github.com/azshelter/azshelter/internal/rpcerror"
)

// ErrPanicked is the gRPC status of a call that panicked. It omits the panic's value, which may contain user data.
var ErrPanicked = rpcerror.Code{GRPCCode: codes.Internal, Reason: rpcerror.Reason("ERROR_REASON_INTERNAL")}.
	Errorf(rpcerror.ExecutionUnknown, "Internal error in azshelter; see the server log.")

// Recover must be deferred directly. After a panic it logs the stack and sets *err to ErrPanicked.
func Recover(log *slog.Logger, err *error) {
	cause := recover()
	if cause != nil {
		logPanic(log, cause)
		*err = ErrPanicked
	}
}

// RecoverAndCancel is Recover for a goroutine without a result: it passes ErrPanicked to cancel.
func RecoverAndCancel(log *slog.Logger, cancel func(error)) {
	cause := recover()
	if cause != nil {
		logPanic(log, cause)
		cancel(ErrPanicked)
	}
}

func logPanic(log *slog.Logger, cause any) {
	log.Error("bug: a call panicked", "cause", cause, "stack", string(debug.Stack()))
}
