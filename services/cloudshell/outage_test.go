//go:build linux

package cloudshell_test

import (
	"net/http"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/azshelter/azshelter/internal/rpcerror"
	pb "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/test/emulator"
)

var longOutage = emulator.Failure{RequestCount: 30, PathSuffix: "/default", Status: http.StatusBadGateway}

func TestReadJob_RetriesDuringOutage(t *testing.T) {
	f := newFixture(t, emulator.Options{}, func(f *fixture) { f.timing.RetryDelay = time.Millisecond })
	job := f.runCommand(`echo done`).GetJob()
	for _, timeout := range []time.Duration{testTimeout, 0} {
		f.restartService()
		f.azure.Fail(longOutage)
		response, err := f.ReadJob(f.newContext(), &pb.ReadJobRequest{Job: job, Timeout: durationpb.New(timeout)})
		f.assertResult(f.requireResult(response.GetResult(), err), jobOutcome{Stdout: "done\n"})
	}
}

func TestRun_RetriesThrottlingWithinTimeout(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	// This is one more than the retry limit of a single request.
	f.azure.Throttle(6, time.Second)
	f.assertStdout(`echo hi`, "hi\n")
}

func TestReconnect_BacksOffForDetachedJob(t *testing.T) {
	t.Parallel()
	for name, failure := range map[string]emulator.Failure{
		"throttled":   {Status: http.StatusTooManyRequests, RetryAfter: 5 * time.Minute},
		"unavailable": {Status: http.StatusServiceUnavailable, RetryAfter: 5 * time.Minute},
		"over quota":  {Status: http.StatusTooManyRequests, Code: "TenantActiveUserQuotaReached"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, emulator.Options{})
			f.startJob(`sleep 600`)
			failure.RequestCount = 100
			failure.PathSuffix = "/default"
			f.azure.Fail(failure)
			f.azure.DropSockets()
			f.waitUntil("the service requests the console", func() bool { return f.countRequests("PUT", "/default") > 1 })
			time.Sleep(50 * f.timing.RetryDelay)
			if putCount := f.countRequests("PUT", "/default") - 1; putCount != 1 {
				t.Errorf("got %d new PUT requests for the console, expected 1", putCount)
			}
		})
	}
}

func TestConnect_AppliesRetryAfterToLaterCalls(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.azure.Throttle(1, 5*time.Minute)
	for range 2 {
		_, err := f.runWithError(`echo hi`)
		f.assertError(err, errcode.Throttled, rpcerror.NotExecuted, "Try again in")
	}
}

func TestConnect_DoesNotProvisionConsoleOnEveryRetry(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.azure.Fail(emulator.Failure{RequestCount: 25, PathSuffix: "/terminals", Status: http.StatusNotFound, Code: "EndpointNotFound"})
	f.assertStdout(`echo hi`, "hi\n")
	if putCount := f.countRequests("PUT", "/default"); putCount != 2 {
		t.Errorf("got %d PUT requests for the console, expected 2", putCount)
	}
}

func TestConnect_RejectedUpgradeLeaksNoTerminal(t *testing.T) {
	f := newFixture(t, emulator.Options{RejectedUpgrades: 25})
	assertUpgradeRejected := func() {
		_, err := f.runWithError(`echo hi`)
		f.assertError(err, errcode.ConsoleUnavailable, rpcerror.NotExecuted, "allows WebSockets")
	}
	assertUpgradeRejected()
	f.azure.ReplaceContainer()
	assertUpgradeRejected()
	assertUpgradeRejected()
	f.assertStdout(`echo hi`, "hi\n")
	if openedCount := f.azure.TerminalsOpened(); openedCount != 2 {
		t.Errorf("opened %d terminals for two containers, expected 2", openedCount)
	}
}
