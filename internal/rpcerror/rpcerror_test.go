package rpcerror_test

import (
	"fmt"
	"io"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/azshelter/azshelter/internal/rpcerror"
)

var codeBusy = rpcerror.Code{GRPCCode: codes.ResourceExhausted, Reason: rpcerror.Reason("BUSY")}

func TestParseErrorInfo_ReturnsReasonAndExecutionState(t *testing.T) {
	otherDomain, err := status.New(codes.Internal, "").WithDetails(
		&errdetails.ErrorInfo{Domain: "example.com", Reason: "OTHER", Metadata: map[string]string{"ran": "no"}})
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		err            error
		expectedReason string
		expectedState  rpcerror.ExecutionState
	}{
		"Rejectf":         {codeBusy.Rejectf("x"), "BUSY", "no"},
		"RetryAfterf":     {codeBusy.RetryAfterf(time.Second, "x"), "BUSY", "no"},
		"Errorf":          {codeBusy.Errorf(rpcerror.Executed, "x"), "BUSY", "yes"},
		"wrapped":         {fmt.Errorf("context: %w", codeBusy.Rejectf("x")), "BUSY", "no"},
		"transport error": {io.EOF, "", "unknown"},
		"other domain":    {otherDomain.Err(), "", "unknown"},
	} {
		reason, state := rpcerror.ParseErrorInfo(test.err)
		if reason != test.expectedReason || state != test.expectedState {
			t.Errorf("%s: got %q and %q, expected %q and %q", name, reason, state, test.expectedReason, test.expectedState)
		}
	}
}

func TestRetryAfterf_RoundsUpOnlyInMessage(t *testing.T) {
	const delay = 1100 * time.Millisecond
	actual := status.Convert(codeBusy.RetryAfterf(delay, "%s full.", "100%"))
	if actual.Code() != codes.ResourceExhausted || actual.Message() != "100% full. Try again in 2 s." {
		t.Errorf("got %v", actual)
	}
	var retryDelay time.Duration
	for _, detail := range actual.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			retryDelay = info.GetRetryDelay().AsDuration()
		}
	}
	if retryDelay != delay {
		t.Errorf("RetryInfo has %v, expected %v", retryDelay, delay)
	}
}
