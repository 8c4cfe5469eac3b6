package errcode

import (
	"io"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/azshelter/azshelter/internal/rpcerror"
	cloudshellv1 "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
)

func TestCode_ReasonIsProtoEnumValue(t *testing.T) {
	for _, code := range []Code{
		InvalidRequest, AzureNotAllowed, AzureAuthFailed, Unreachable, ConsoleUnavailable, Cancelled, DeadlineExceeded,
		Stopping, Internal, ClientNotAllowed, NotOnboarded, ProviderNotRegistered, TenantOverQuota, TooManyTerminals,
		Throttled, ConsoleUnusable, TooManyJobs, JobNotFound, JobLost, ResourceNotFound, ARMError, SessionLost,
		ExecRejected(codes.NotFound),
	} {
		if cloudshellv1.ErrorReason_value[code.Reason] == 0 {
			t.Errorf("%s is not a value of ErrorReason", code.Reason)
		}
	}
}

func TestError_ReadableByParseErrorInfo(t *testing.T) {
	reason, state := rpcerror.ParseErrorInfo(JobLost.Errorf(rpcerror.Executed, "Lost."))
	if reason != JobLost.Reason || state != rpcerror.Executed {
		t.Errorf("ParseErrorInfo() = %q, %q, expected %q, %q", reason, state, JobLost.Reason, rpcerror.Executed)
	}
}

func TestWithJobID_NamesJobOnlyIfItMayBeRunning(t *testing.T) {
	for name, test := range map[string]struct {
		err           error
		state         rpcerror.ExecutionState
		expectedCode  Code
		expectedJobID bool
	}{
		"not executed": {Unreachable.Rejectf("Failed."), rpcerror.NotExecuted, Unreachable, false},
		"executed":     {Unreachable.Rejectf("Failed."), rpcerror.Executed, Unreachable, true},
		"lost":         {JobLost.Rejectf("Failed."), rpcerror.Executed, JobLost, false},
		"untyped":      {io.EOF, rpcerror.ExecutionUnknown, Internal, true},
	} {
		err := WithJobID(test.err, "job-1", test.state)
		_, state := rpcerror.ParseErrorInfo(err)
		hasJobID := strings.Contains(Message(err), "job-1")
		if GetCode(err) != test.expectedCode || state != test.state || hasJobID != test.expectedJobID {
			t.Errorf("%s: got %#v", name, err)
		}
	}
}

func TestWithRetryAfter_KeepsCodeAndMessage(t *testing.T) {
	original := Throttled.Rejectf("Throttled.")
	expected := time.Unix(100, 0)
	err := WithRetryAfter(original, expected)
	if !RetryAfter(err).Equal(expected) || GetCode(err) != Throttled || Message(err) != "Throttled." {
		t.Errorf("got %#v", err)
	}
	if !RetryAfter(original).IsZero() {
		t.Error("WithRetryAfter modified its argument")
	}
}

func TestSanitizeText_ReturnsOneValidLine(t *testing.T) {
	if actual := SanitizeText(" a\n\tb \xff"); actual != "a b ?" {
		t.Errorf("SanitizeText() = %q, expected %q", actual, "a b ?")
	}
}
