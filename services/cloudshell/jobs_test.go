//go:build linux

package cloudshell_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/azshelter/azshelter/internal/rpcerror"
	pb "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/test/emulator"
)

func TestJobs_RunConcurrentlyOverOneTerminal(t *testing.T) {
	const (
		jobCount  = 16
		lineCount = 50_000
	)
	f := newFixture(t, emulator.Options{MergeFrames: true}, withOutputLimit(1<<20))
	var calls []func() (*pb.JobResult, error)
	for i := range jobCount {
		barrier := formatBarrier(fmt.Sprint(i))
		command := fmt.Sprintf("%s; yes job-%d | head -n %d; v%[2]d=%[2]d; exit %[2]d", barrier, i, lineCount)
		calls = append(calls, f.runAsync(command))
	}
	for i := range jobCount {
		f.waitForBarrier(fmt.Sprint(i))
	}
	for i := range jobCount {
		f.releaseBarrier(fmt.Sprint(i))
	}
	for i, call := range calls {
		expected := jobOutcome{Stdout: strings.Repeat(fmt.Sprintf("job-%d\n", i), lineCount), Code: int32(i)}
		f.assertResult(f.requireResult(call()), expected)
	}
	f.assertStdout(`compgen -v | grep -c '^v[0-9]'`, "16\n")
	if openedCount := f.azure.TerminalsOpened(); openedCount != 1 {
		t.Errorf("opened %d terminals, expected 1", openedCount)
	}
}

func TestRun_TimeoutLeavesJobRunning(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	job := f.startJob(`printf so-far; ` + formatBarrier("go") + `; echo ' and the rest'; exit 4`)
	f.waitForBarrier("go")
	f.waitUntil("the partial output is readable", func() bool {
		response, err := f.ReadJob(f.newContext(), &pb.ReadJobRequest{Job: job, Timeout: durationpb.New(0)})
		result := f.requireResult(response.GetResult(), err)
		return result.GetRunning() && result.ExitCode == nil && string(result.GetStdout()) == "so-far"
	})
	f.releaseBarrier("go")
	f.assertResult(f.requireResult(f.waitForJob(job)), jobOutcome{Stdout: "so-far and the rest\n", Code: 4})
}

func TestRun_CancelledContextLeavesJobRunning(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	ctx, cancel := context.WithCancel(f.newContext())
	runErr := make(chan error, 1)
	go func() {
		_, err := f.Run(ctx, &pb.RunRequest{Command: formatBarrier("go") + `; echo done`})
		runErr <- err
	}()
	f.waitForBarrier("go")
	job := f.listJobs()[0].GetJob()
	cancel()
	f.assertError(<-runErr, errcode.Cancelled, rpcerror.Executed, job)
	f.releaseBarrier("go")
	f.assertResult(f.requireResult(f.waitForJob(job)), jobOutcome{Stdout: "done\n"})
}

func TestListJobs_SortsOldestFirst(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	if jobs := f.listJobs(); len(jobs) != 0 {
		t.Fatalf("a new shell lists %v", jobs)
	}
	first := f.runCommand("exit 3 # a|b_c\n" + strings.Repeat("é", 500)).GetJob()
	second := f.startJob(`sleep 600`)

	jobs := f.listJobs()
	if len(jobs) != 2 || jobs[0].GetJob() != first || jobs[1].GetJob() != second {
		t.Fatalf("got %v, expected %s and %s", jobs, first, second)
	}
	if j := jobs[0]; j.GetRunning() || j.GetExitCode() != 3 || j.GetCommand() != "exit 3 # a|b_c\n"+strings.Repeat("é", 185) {
		t.Errorf("the ended job is listed as %v", j)
	}
	if j := jobs[1]; !j.GetRunning() || j.ExitCode != nil || j.GetDuration().AsDuration() <= 0 {
		t.Errorf("the running job is listed as %v", j)
	}
}

// printLiveProcesses is a bash command that prints the state of each PID in ~/pids that is still running.
const printLiveProcesses = `for pid in $(<~/pids); do grep -s '^State:.[^Z]' /proc/$pid/status; done; :`

func TestCancelJob_SendsSIGTERMFirst(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	job := f.startJob(`trap 'echo cleaned up; exit 1' TERM; exec 2>&-; ` + formatBarrier("never"))
	f.waitForBarrier("never")
	for range 2 {
		f.assertResult(f.cancelJob(job), jobOutcome{Stdout: "cleaned up\n", Code: 1})
	}
}

func TestCancelJob_KillsOnlyItsProcessTree(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	unrelatedJob := f.startJob(formatBarrier("go"))
	job := f.startJob(`trap '' TERM
		(setsid sleep 600 & echo $! >>~/pids)
		(env -i sleep 600 & echo $! >>~/pids)
		env -i setsid sleep 600 & echo $! $$ >>~/pids
		` + formatBarrier("never"))
	f.waitForBarrier("never")
	if result := f.cancelJob(job); result.GetExitCode() != 137 || len(result.GetStderr()) > 0 {
		t.Errorf("got %v, expected exit code 137 and no stderr", result)
	}
	f.assertStdout(printLiveProcesses, "")
	f.releaseBarrier("go")
	f.assertResult(f.requireResult(f.waitForJob(unrelatedJob)), jobOutcome{})
}

func TestCancelJob_KillsOrphansOfFinishedJob(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	job := f.runCommand(`sleep 600 & echo $! >~/pids`).GetJob()
	f.assertContains(string(f.runCommand(printLiveProcesses).GetStdout()), "State")
	f.assertResult(f.cancelJob(job), jobOutcome{})
	f.assertStdout(printLiveProcesses, "")
}

func TestRun_KilledSupervisorLeavesNoExitCode(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	result := f.runCommand(`echo before; kill -KILL $PPID`)
	if result.GetRunning() || result.ExitCode != nil || string(result.GetStdout()) != "before\n" {
		t.Errorf("got %v", result)
	}
	f.assertContains(result.GetNotice(), "exit code is unknown")
}

func TestRun_LimitsRunningJobs(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	var last string
	for range 64 {
		last = f.startJob(`sleep 600`)
	}
	_, err := f.runWithError(`touch ran`)
	f.assertError(err, errcode.TooManyJobs, rpcerror.NotExecuted, "64 jobs")
	f.cancelJob(last)
	f.assertStdout(`ls`, "")
}

func TestMaintenance_RemovesExpiredJobs(t *testing.T) {
	f := newFixture(t, emulator.Options{}, withShortMaintenanceInterval, func(f *fixture) {
		f.timing.MinJobRetention = 2 * time.Second
		f.timing.MaxJobRetention = 2 * time.Second
	})
	running := f.startJob(`sleep 600`)
	old := f.runCommand(`echo secret-output`).GetJob()
	f.waitUntil("only the running job is left", func() bool {
		jobs := f.listJobs()
		return len(jobs) == 1 && jobs[0].GetJob() == running
	})
	_, err := f.waitForJob(old)
	f.assertError(err, errcode.JobNotFound, rpcerror.Executed, "deleted")
	f.assertStdout(`grep -rl 'secret[-]output' "$TMPDIR"; :`, "")
}

func TestJobID_UnknownOrInvalidIsNotFound(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	storeID, _, _ := strings.Cut(f.runCommand(`:`).GetJob(), "-")
	_, err := f.waitForJob(storeID + "-aaaaaaaaaa")
	f.assertError(err, errcode.JobNotFound, rpcerror.ExecutionUnknown, "no record")
	for _, id := range []string{"", "../machine", "a|b\nquit", "$(touch x)"} {
		_, err := f.CancelJob(f.newContext(), &pb.CancelJobRequest{Job: id})
		f.assertError(err, errcode.JobNotFound, rpcerror.NotExecuted, "There is no job")
	}
}
