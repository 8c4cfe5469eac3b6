// Package errcode defines the typed errors of the cloudshell-session service.
//
// An [Error] has a [Code], an execution state and a message for the caller. Lower packages return it, and the
// service's handlers convert it to a gRPC status.
package errcode

import (
	"google.golang.org/grpc/codes"
)

// Code classifies an error. It is comparable.
type Code struct {
	GRPCCode codes.Code
	// Reason is the name of a value of ErrorReason in cloudshell.proto, which documents it.
	Reason string
}

// The error codes of the service.
var (
	InvalidRequest        = Code{codes.InvalidArgument, "ERROR_REASON_INVALID_REQUEST"}
	AzureNotAllowed       = Code{codes.PermissionDenied, "ERROR_REASON_AZURE_NOT_ALLOWED"}
	AzureAuthFailed       = Code{codes.Unauthenticated, "ERROR_REASON_NOT_SIGNED_IN"}
	Unreachable           = Code{codes.Unavailable, "ERROR_REASON_UNREACHABLE"}
	ConsoleUnavailable    = Code{codes.Unavailable, "ERROR_REASON_CONSOLE_DOWN"}
	Cancelled             = Code{codes.Canceled, "ERROR_REASON_INTERRUPTED"}
	DeadlineExceeded      = Code{codes.DeadlineExceeded, "ERROR_REASON_INTERRUPTED"}
	Stopping              = Code{codes.Unavailable, "ERROR_REASON_INTERRUPTED"}
	Internal              = Code{codes.Internal, "ERROR_REASON_INTERNAL"}
	ClientNotAllowed      = Code{codes.PermissionDenied, "ERROR_REASON_CLIENT_NOT_ALLOWED"}
	NotOnboarded          = Code{codes.FailedPrecondition, "ERROR_REASON_NOT_ONBOARDED"}
	ProviderNotRegistered = Code{codes.FailedPrecondition, "ERROR_REASON_PROVIDER_NOT_REGISTERED"}
	TenantOverQuota       = Code{codes.ResourceExhausted, "ERROR_REASON_TENANT_OVER_QUOTA"}
	TooManyTerminals      = Code{codes.ResourceExhausted, "ERROR_REASON_TOO_MANY_TERMINALS"}
	Throttled             = Code{codes.ResourceExhausted, "ERROR_REASON_THROTTLED"}
	ConsoleUnusable       = Code{codes.FailedPrecondition, "ERROR_REASON_CONSOLE_UNUSABLE"}
	TooManyJobs           = Code{codes.ResourceExhausted, "ERROR_REASON_TOO_MANY_JOBS"}
	JobNotFound           = Code{codes.NotFound, "ERROR_REASON_JOB_NOT_FOUND"}
	JobLost               = Code{codes.Aborted, "ERROR_REASON_JOB_LOST"}
	ResourceNotFound      = Code{codes.NotFound, "ERROR_REASON_RESOURCE_NOT_FOUND"}
	ARMError              = Code{codes.FailedPrecondition, "ERROR_REASON_AZURE_REFUSED"}
	SessionLost           = Code{codes.Aborted, "ERROR_REASON_SESSION_LOST"}
)

// ExecRejected returns the code for a request that the exec service rejected with grpcCode.
func ExecRejected(grpcCode codes.Code) Code {
	return Code{grpcCode, "ERROR_REASON_SANDBOX_REFUSED"}
}
