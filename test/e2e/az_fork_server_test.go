//go:build linux && az

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/azshelter/azshelter/test/emulator"
	"github.com/azshelter/azshelter/test/harness"
)

// listForkServerPIDs returns the PIDs of the fixture's az fork servers, each followed by that of its child, if any.
func (f *localFixture) listForkServerPIDs() (pids []int) {
	for _, process := range harness.ListDescendants(os.Getpid()) {
		environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", process.Pid))
		if strings.Contains(process.CommandLine(), "class ForkServer") && strings.Contains(string(environment), f.root) {
			pids = append(pids, process.Pid)
		}
	}
	return pids
}

// retryUntil is waitUntil with azTimeout, for attempts that run az.
func (f *localFixture) retryUntil(description string, attempt func() bool) {
	f.Helper()
	for deadline := time.Now().Add(azTimeout); !attempt(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("timed out waiting until %s", description)
		}
	}
}

// withResponse returns a copy of the proxy with a new upstream server, whose response body is respond().
func (p *tunnelProxy) withResponse(respond func() string) *tunnelProxy {
	other := *p
	other.server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, respond())
	}))
	p.Cleanup(other.server.Close)
	return &other
}

func TestRealAzForkServer_UsesTunnelOfCurrentCall(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "AZSHELTER_LANDLOCK_ABI=1")
	baseProxy := f.startTunnelProxy()
	assertForkedStdout := func(expected string, respond func() string) {
		proxy := baseProxy.withResponse(func() string {
			if len(f.listForkServerPIDs()) < 2 {
				return "not forked"
			}
			return respond()
		})
		f.retryUntil("az runs through the fork server", func() bool {
			actual := strings.TrimSpace(string(must(proxy.runAz(strings.Fields(azRestCommand)...)).GetStdout()))
			if actual != expected && actual != "not forked" {
				t.Fatalf("got %q, expected %q", actual, expected)
			}
			return actual == expected
		})
	}
	assertForkedStdout("first", func() string { return "first" })
	forkServer := f.listForkServerPIDs()
	assertForkedStdout("second", func() string { return "second" })
	assertForkedStdout("busy", func() string {
		concurrentProxy := baseProxy.withResponse(func() string {
			return fmt.Sprint(len(f.listForkServerPIDs()), " processes")
		})
		concurrentProxy.assertStdout(azRestCommand, "2 processes")
		return "busy"
	})
	if remaining := f.listForkServerPIDs(); len(remaining) != 1 || remaining[0] != forkServer[0] {
		t.Errorf("expected only the fork server %v, got %v", forkServer, remaining)
	}
}

// startForkedJob starts a job whose az is a child of the fork server and blocks on the FIFO "name".
func (c mcpClient) startForkedJob(f *localFixture, commandLine string) (job string, forkServer, child int) {
	f.Helper()
	f.retryUntil("az runs through the fork server", func() bool {
		result := c.callTool(f.T, "azure_cli", harness.Args{"command": commandLine, "timeout": 1})
		job = result.Job
		if !result.Running {
			f.Fatalf("az did not wait: %s", result.Text())
		}
		if pids := f.listForkServerPIDs(); len(pids) == 2 {
			forkServer = pids[0]
			child = pids[1]
			return true
		}
		c.callTool(f.T, "azure_job_cancel", harness.Args{"job": job})
		return false
	})
	return job, forkServer, child
}

func TestRealAzForkServer_ConfinesAndKillsChildWithItsCall(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "AZSHELTER_AZURE_CLI=sandbox", "AZSHELTER_MAX_MEMORY_MIB=400")
	f.startAzureWithOptions(emulator.Options{RealAz: true})
	f.requireNoError(syscall.Mkfifo(f.workspace+"/name", 0o600))
	client := f.startStdio()
	assertOutput(t, client.runAz(t, listGroups), groupNames, 0)
	const blockingCommand = "group show --query name -o tsv --name @name"
	waitForJobID := func(job string) harness.Result {
		return client.waitForJob(t, client.callTool(t, "azure_job_output", harness.Args{"job": job}))
	}
	unblockJob := func(job string) harness.Result {
		var pipe *os.File
		f.retryUntil("az opens the FIFO", func() bool {
			var err error
			pipe, err = os.OpenFile(f.workspace+"/name", os.O_WRONLY|syscall.O_NONBLOCK, 0)
			return err == nil
		})
		fmt.Fprint(pipe, "rg-staging")
		pipe.Close()
		return waitForJobID(job)
	}

	job, firstForkServer, _ := client.startForkedJob(f, blockingCommand)
	assertOutput(t, unblockJob(job), "rg-staging\n", 0)

	writeOutside := "rest --url /subscriptions?api-version=2022-12-01 --headers a=@name " +
		"--output-file " + f.outsideDir + "/answer"
	job, _, _ = client.startForkedJob(f, writeOutside)
	assertContains(t, unblockJob(job).Notes, "denied permission to")
	if pathExists(f.outsideDir + "/answer") {
		t.Error("the forked az wrote outside the workspace")
	}

	job, _, _ = client.startForkedJob(f, blockingCommand+" --subscription @/dev/zero")
	assertContains(t, unblockJob(job).Text(), "AZSHELTER_MAX_MEMORY_MIB")

	job, _, child := client.startForkedJob(f, blockingCommand)
	client.callTool(t, "azure_job_cancel", harness.Args{"job": job})
	waitForJobID(job)
	if pathExists(fmt.Sprint("/proc/", child)) {
		t.Error("the forked az is still running after its job ended")
	}

	job, forkServer, _ := client.startForkedJob(f, blockingCommand)
	if forkServer != firstForkServer {
		t.Errorf("fork server %d has replaced %d", forkServer, firstForkServer)
	}
	f.requireNoError(syscall.Kill(forkServer, syscall.SIGKILL))
	assertOutput(t, waitForJobID(job), "", 137)

	_, forkServer, child = client.startForkedJob(f, blockingCommand)
	f.requireNoError(client.Stop())
	if pathExists(fmt.Sprint("/proc/", forkServer)) || pathExists(fmt.Sprint("/proc/", child)) {
		t.Error("the fork server or its child is still running after the service exited")
	}
}

func TestRealAzForkServer_StartsOnePerCallerUpToLimit(t *testing.T) {
	f := newAzureFixture(t, emulator.Options{}, "AZSHELTER_MAX_WARM_AZ=2")
	for i, caller := range []caller{f.newReader(), f.newOwner(), f.newCaller("key-a")} {
		assertOutput(t, caller.runAz(t, listGroups), groupNames, 0)
		if forkServers := f.listForkServerPIDs(); len(forkServers) != min(i+1, 2) {
			t.Errorf("%d callers have the fork servers %v", i+1, forkServers)
		}
	}
}
