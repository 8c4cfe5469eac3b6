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

// assertRecovers checks that an in-flight call completes after injectFault, and that its session is intact.
func (f *fixture) assertRecovers(injectFault func()) {
	f.t.Helper()
	f.assertStdout(`cd /usr; kept=yes; rm -f ~/runs ~/go*`, "")
	call := f.runAsync(`echo run >>~/runs; echo before; ` + formatBarrier("go") + `; echo after; exit 3`)
	f.waitForBarrier("go")
	openedCount := f.azure.TerminalsOpened()
	injectFault()
	f.waitUntil("there is a new terminal", func() bool { return f.azure.TerminalsOpened() > openedCount })
	f.releaseBarrier("go")
	f.assertResult(f.requireResult(call()), jobOutcome{Stdout: "before\nafter\n", Code: 3})
	f.assertStdout(`cat ~/runs; echo "$PWD $kept"`, "run\n/usr yes\n")
}

func TestRun_RecoversFromConnectionFaults(t *testing.T) {
	t.Parallel()
	for name, injectFault := range map[string]func(*fixture){
		"disconnect": func(f *fixture) { f.azure.DropSockets() },
		"disconnect with expired tokens": func(f *fixture) {
			f.azure.ExpireTokens()
			f.azure.DropSockets()
		},
		"outage longer than the retries": func(f *fixture) {
			f.azure.Fail(emulator.Failure{RequestCount: 14, Status: http.StatusBadGateway})
			f.azure.DropSockets()
		},
		"Reconnect": func(f *fixture) {
			if _, err := f.Reconnect(f.newContext(), &pb.ReconnectRequest{}); err != nil || f.countRequests("DELETE", "") > 0 {
				f.t.Errorf("Reconnect: %v, after %v", err, f.azure.Requests())
			}
		},
		"driver killed":  func(f *fixture) { f.assertStdout(formatKillDriver("KILL"), "") },
		"driver stopped": func(f *fixture) { f.assertStdout(formatKillDriver("STOP"), "") },
		"malformed response": func(f *fixture) {
			// Write to the terminal while the driver is writing compressed responses.
			openedCount := f.azure.TerminalsOpened()
			f.startJob(`exec >/proc/` + driverPID + `/fd/0; while echo noise; do sleep 0.001; done`)
			f.waitUntil("a malformed response causes a reconnect", func() bool {
				f.assertStdout(`echo é`, "é\n")
				return f.azure.TerminalsOpened() > openedCount
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, emulator.Options{}, func(f *fixture) { f.timing.ResponseTimeout = 2 * time.Second })
			f.assertRecovers(func() { injectFault(f) })
		})
	}
}

// driverPID is a bash expression for the PID of the driver that started this job.
const driverPID = `$(cut -d ' ' -f 4 /proc/$PPID/stat)`

func formatKillDriver(signal string) string { return `kill -` + signal + ` ` + driverPID }

func TestRun_ExecutesOnceWhenRequestIsLost(t *testing.T) {
	f := newFixture(t, emulator.Options{}, withShortReadTimeout)
	f.assertStdout(`:`, "")
	f.azure.StallSockets()
	f.assertStdout(`echo run >>runs; cat runs`, "run\n")
}

func TestRun_ExecutesOnceWhenResponseIsLost(t *testing.T) {
	f := newFixture(t, emulator.Options{}, withShortReadTimeout)
	// With the response writer stopped, the driver starts jobs but sends no responses.
	f.startJob(`driver=` + driverPID + `; ` + formatBarrier("go") + `
		for process in /proc/[0-9]*; do
			[[ $process/fd/1 -ef /proc/$driver/fd/0 ]] && kill -STOP ${process#/proc/}
		done
		: >stopped.reached`)
	f.releaseBarrier("go")
	f.waitForBarrier("stopped")

	call := f.runAsync(`echo run >>runs; : >ran.reached; cat runs`)
	f.waitForBarrier("ran")
	f.azure.DropSockets()
	f.assertResult(f.requireResult(call()), jobOutcome{Stdout: "run\n"})
	f.assertStdout(`cat runs`, "run\n")
}

func TestRestart_KeepsJobsAndSessions(t *testing.T) {
	f := newFixture(t, emulator.Options{Reattach: true})
	f.assertStdout(`cd /usr`, "")
	call := f.runAsync(formatBarrier("go") + `; echo done`)
	f.waitForBarrier("go")
	job := f.listJobs()[1].GetJob()

	f.Close()
	_, err := call()
	f.assertError(err, errcode.Stopping, rpcerror.Executed, job)
	_, err = f.runWithError(`:`)
	f.assertError(err, errcode.Stopping, rpcerror.NotExecuted, "stopping")
	f.waitUntil("the terminal closes", func() bool { return f.azure.TerminalsOpen() == 0 })

	f.restartService()
	f.releaseBarrier("go")
	f.assertResult(f.requireResult(f.waitForJob(job)), jobOutcome{Stdout: "done\n"})
	f.assertStdout(`pwd`, "/usr\n")
}

func TestReadJob_ReportsReplacedContainer(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.assertStdout(`cd /usr`, "")
	job := f.startJob(`sleep 600`)
	f.azure.ReplaceContainer()

	_, err := f.waitForJob(job)
	f.assertError(err, errcode.JobLost, rpcerror.ExecutionUnknown, "container was replaced")
	f.assertRestored(f.runCommand(`pwd`), "/usr\n")
}

func TestRun_OutageErrorIncludesJobID(t *testing.T) {
	f := newFixture(t, emulator.Options{}, func(f *fixture) { f.timing.ReconnectGracePeriod = 100 * time.Millisecond })
	runErr := make(chan error, 1)
	go func() {
		_, err := f.Run(f.newContext(), &pb.RunRequest{Command: formatBarrier("never"), Timeout: durationpb.New(3 * time.Second)})
		runErr <- err
	}()
	f.waitForBarrier("never")
	job := f.listJobs()[0].GetJob()
	f.azure.Fail(emulator.Failure{
		RequestCount: 1, PathSuffix: "/default", Status: http.StatusTooManyRequests, RetryAfter: 20 * time.Second,
	})
	f.azure.DropSockets()
	f.assertError(<-runErr, errcode.Unreachable, rpcerror.Executed, job)
}

func TestRun_TimeoutExcludesConsoleStartup(t *testing.T) {
	f := newFixture(t, emulator.Options{
		ProvisioningTime: 2 * time.Second, ListenerDelay: time.Second, ShellStartDelay: time.Second,
	})
	result := f.runRequest(&pb.RunRequest{Command: `echo hi`, Timeout: durationpb.New(3 * time.Second)})
	f.assertResult(result, jobOutcome{Stdout: "hi\n"})
}

func TestReconnect_ClosesPreviousTerminal(t *testing.T) {
	f := newFixture(t, emulator.Options{Reattach: true, MaxTerminals: 2})
	for range 5 {
		f.assertStdout(`echo hi`, "hi\n")
		f.waitUntil("one terminal is open", func() bool { return f.azure.TerminalsOpen() == 1 })
		f.azure.DropSockets()
	}
}

func TestIdleTimeout_ClosesTerminal(t *testing.T) {
	f := newFixture(t, emulator.Options{}, withShortMaintenanceInterval, withIdleTimeout(200*time.Millisecond))
	f.assertStdout(`kept=yes`, "")
	f.waitUntil("the terminal closes", func() bool { return f.azure.TerminalsOpen() == 0 })
	keepAliveCount := f.countRequests("POST", "/keepAlive")
	time.Sleep(10 * f.timing.MaintenanceInterval)
	if f.azure.TerminalsOpened() != 1 || f.countRequests("POST", "/keepAlive") != keepAliveCount {
		t.Errorf("the idle service sent requests: %v", f.azure.Requests())
	}
	f.assertStdout(`echo $kept`, "yes\n")
}

func TestKeepAlive_IsSentForDetachedJob(t *testing.T) {
	const idleTimeout = 2 * time.Second
	f := newFixture(t, emulator.Options{IdleTimeout: idleTimeout, IdleReplacesContainer: true},
		withShortMaintenanceInterval, withIdleTimeout(200*time.Millisecond))
	job := f.startJob(formatBarrier("go") + `; az ad signed-in-user show --query userPrincipalName -o tsv; : >done.reached`)
	f.azure.DropSockets()
	time.Sleep(2 * idleTimeout)
	f.releaseBarrier("go")
	f.waitForBarrier("done")
	f.assertResult(f.requireResult(f.waitForJob(job)), jobOutcome{Stdout: emulator.UserName + "\n"})
	if f.countRequests("POST", "/keepAlive") == 0 {
		t.Error("the console received no keepAlive request")
	}
	f.waitUntil("the terminal closes", func() bool { return f.azure.TerminalsOpen() == 0 })
}

func TestRun_ReconnectsAfterCloudShellIdleTimeout(t *testing.T) {
	f := newFixture(t, emulator.Options{IdleTimeout: time.Second})
	f.assertStdout(`kept=yes`, "")
	f.waitUntil("Cloud Shell closes the idle terminal", func() bool { return f.azure.TerminalsOpen() == 0 })
	f.assertStdout(`echo $kept`, "yes\n")
}
