//go:build linux

package cloudshell_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/azshelter/azshelter/internal/rpcerror"
	pb "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/test/emulator"
)

const consolePath = "/consoles/default"

// withSandboxedCLI needs no working exec service, because listing does not call it.
func withSandboxedCLI(f *fixture) {
	f.config.SandboxedCLI = true
	f.config.Exec = &grpc.ClientConn{}
}

func forEachCLIBackend(t *testing.T, test func(*fixture)) {
	t.Parallel()
	t.Run("Cloud Shell", func(t *testing.T) { test(newFixture(t, emulator.Options{})) })
	t.Run("sandbox", func(t *testing.T) { test(newFixture(t, emulator.Options{}, withSandboxedCLI)) })
}

func TestListJobs_FindsAJobAfterARestart(t *testing.T) {
	forEachCLIBackend(t, func(f *fixture) {
		jobID := f.startJob(formatBarrier("job"))
		f.restartService()
		putCount := f.countRequests(http.MethodPut, consolePath)
		terminalCount := f.azure.TerminalsOpened()
		jobs := f.listJobs()
		if len(jobs) != 1 || jobs[0].GetJob() != jobID || !jobs[0].GetRunning() {
			f.t.Errorf("got %v, expected the running job %s", jobs, jobID)
		}
		if f.countRequests(http.MethodPut, consolePath) != putCount || f.azure.TerminalsOpened() != terminalCount+1 {
			f.t.Errorf("expected one new terminal and no PUT of the console in %v", f.azure.Requests())
		}
	})
}

func TestListJobs_ConcurrentCallsShareOneTerminal(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.runCommand("true")
	f.restartService()
	postCount := f.countRequests(http.MethodPost, "/terminals")
	ctx := f.newContext()
	var calls errgroup.Group
	for range 8 {
		calls.Go(func() error {
			_, err := f.ListJobs(ctx, &pb.ListJobsRequest{})
			return err
		})
	}
	err := calls.Wait()
	newCount := f.countRequests(http.MethodPost, "/terminals") - postCount
	if err != nil || newCount != 1 {
		t.Errorf("got %v and %d new terminals, expected 1", err, newCount)
	}
}

func TestListJobs_ProvisionsNoConsole(t *testing.T) {
	forEachCLIBackend(t, func(f *fixture) {
		assertEmptyList := func(situation string) {
			putCount := f.countRequests(http.MethodPut, consolePath)
			response, err := f.ListJobs(f.newContext(), &pb.ListJobsRequest{})
			if err != nil || len(response.GetJobs()) > 0 || strings.Contains(response.GetNotice(), "incomplete") {
				f.t.Errorf("%s: got %v and %v", situation, response, err)
			}
			if f.countRequests(http.MethodPut, consolePath) != putCount {
				f.t.Errorf("%s: listing provisioned a console", situation)
			}
		}
		assertEmptyList("no console")

		f.runCommand("true")
		f.restartService()
		f.azure.Fail(emulator.Failure{RequestCount: 1, PathSuffix: "/terminals", Status: http.StatusNotFound, Code: "EndpointNotFound"})
		assertEmptyList("a console without a container")
	})
}

func TestListJobs_ReportsAnUnavailableCloudShell(t *testing.T) {
	forEachCLIBackend(t, func(f *fixture) {
		f.azure.Fail(emulator.Failure{RequestCount: 100, PathSuffix: consolePath, Status: http.StatusServiceUnavailable})
		response, err := f.ListJobs(f.newContext(), &pb.ListJobsRequest{})
		if !f.config.SandboxedCLI {
			f.assertError(err, errcode.ConsoleUnavailable, rpcerror.NotExecuted, "503")
			return
		}
		if err != nil {
			f.t.Fatal(err)
		}
		f.assertContains(response.GetNotice(), "The list is incomplete")
		f.assertContains(response.GetNotice(), "503")
	})
}

func TestListJobs_ReportsThatARestartEndsSandboxJobs(t *testing.T) {
	f := newFixture(t, emulator.Options{}, withSandboxedCLI)
	response, _ := f.ListJobs(f.newContext(), &pb.ListJobsRequest{})
	f.assertContains(response.GetNotice(), "from before the service started")

	f.timing.MaxJobRetention = time.Nanosecond
	f.restartService()
	response, err := f.ListJobs(f.newContext(), &pb.ListJobsRequest{})
	if err != nil || response.GetNotice() != "" {
		t.Errorf("after the retention period: got %v and %v, expected no notice", response, err)
	}
}
