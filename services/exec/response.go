package exec

import (
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/output"
	"github.com/azshelter/azshelter/internal/rpcerror"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/services/exec/internal/call"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox"
)

// statusCodes maps each [errcode.Code] to the gRPC code and the reason that exec.proto documents.
var statusCodes = map[errcode.Code]rpcerror.Code{
	errcode.InvalidRequest:     newCode(codes.InvalidArgument, execv1.ErrorReason_ERROR_REASON_INVALID_REQUEST),
	errcode.CommandNotAllowed:  newCode(codes.PermissionDenied, execv1.ErrorReason_ERROR_REASON_COMMAND_NOT_ALLOWED),
	errcode.CommandNotFound:    newCode(codes.NotFound, execv1.ErrorReason_ERROR_REASON_COMMAND_NOT_FOUND),
	errcode.PathNotAllowed:     newCode(codes.PermissionDenied, execv1.ErrorReason_ERROR_REASON_PATH_NOT_ALLOWED),
	errcode.SandboxUnavailable: newCode(codes.FailedPrecondition, execv1.ErrorReason_ERROR_REASON_SANDBOX_UNAVAILABLE),
	errcode.Busy:               newCode(codes.ResourceExhausted, execv1.ErrorReason_ERROR_REASON_BUSY),
	errcode.Cancelled:          newCode(codes.Canceled, execv1.ErrorReason_ERROR_REASON_INTERRUPTED),
	errcode.DeadlineExceeded:   newCode(codes.DeadlineExceeded, execv1.ErrorReason_ERROR_REASON_INTERRUPTED),
	errcode.Stopping:           newCode(codes.Unavailable, execv1.ErrorReason_ERROR_REASON_INTERRUPTED),
	errcode.Internal:           newCode(codes.Internal, execv1.ErrorReason_ERROR_REASON_INTERNAL),
}

func newCode(code codes.Code, reason execv1.ErrorReason) rpcerror.Code {
	return rpcerror.Code{GRPCCode: code, Reason: reason}
}

var protoLimits = map[sandbox.Limit]execv1.Limit{
	sandbox.LimitProcesses: execv1.Limit_LIMIT_PROCESSES,
	sandbox.LimitMemory:    execv1.Limit_LIMIT_MEMORY,
	sandbox.LimitDisk:      execv1.Limit_LIMIT_DISK,
	sandbox.LimitOutput:    execv1.Limit_LIMIT_OUTPUT,
}

// convertError formats an [errcode.Error] as a gRPC status for caller. It returns any other error unchanged.
func (s *Service) convertError(err error, caller *auth.Caller) error {
	callErr, ok := errors.AsType[*errcode.Error](err)
	if !ok {
		return err
	}
	code := statusCodes[callErr.Code]
	message := s.redactPaths(callErr.FormatMessage(s.source), caller)
	switch {
	case callErr.MayHaveRun:
		return code.Errorf(rpcerror.ExecutionUnknown, "%s", message)
	case callErr.RetryDelay > 0:
		return code.RetryAfterf(callErr.RetryDelay, "%s", message)
	}
	return code.Rejectf("%s", message)
}

// convertResult returns the response for caller, without stdout and stderr.
func (s *Service) convertResult(result *call.Result, caller *auth.Caller) *execv1.RunResponse {
	response := &execv1.RunResponse{
		Duration:      durationpb.New(result.Duration),
		ExitCode:      result.ExitCode,
		TimedOut:      result.HasTimedOut,
		ExceededLimit: protoLimits[result.ExceededLimit],
	}
	for _, note := range result.Notes {
		response.Notes = append(response.Notes, s.redactPaths(note, caller))
	}
	for _, file := range result.OutputFiles {
		response.OutputFiles = append(response.OutputFiles,
			&execv1.File{Path: file.Path, Content: file.Content, Executable: file.IsExecutable})
	}
	return response
}

// convertOutput converts the result of an [output.Buffer] to the fields of a RunResponse.
func convertOutput(data []byte, gap *output.Gap) ([]byte, *execv1.Gap) {
	if gap == nil {
		return data, nil
	}
	return data, &execv1.Gap{Offset: gap.Offset, Size: gap.Size}
}

// redactPaths removes the directory names of other callers from text.
func (s *Service) redactPaths(text string, caller *auth.Caller) string {
	if store := s.callers.Store(); store != nil {
		return store.RedactPaths(text, caller)
	}
	return text
}
