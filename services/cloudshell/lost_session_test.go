//go:build linux

package cloudshell_test

import (
	"testing"
	"time"

	"github.com/azshelter/azshelter/internal/rpcerror"
	pb "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/test/emulator"
)

func TestSession_RestoredAfterEveryKindOfSave(t *testing.T) {
	t.Parallel()
	for name, saveSession := range map[string]func(*fixture){
		"by a job whose result was read later": func(f *fixture) {
			job := f.startJob(formatBarrier("go") + `; cd /usr`)
			f.azure.DropSockets()
			f.waitUntil("there is a new terminal", func() bool { return f.azure.TerminalsOpened() > 1 })
			f.listJobs()
			f.releaseBarrier("go")
			f.assertResult(f.requireResult(f.waitForJob(job)), jobOutcome{})
		},
		"by a job whose result was never read": func(f *fixture) {
			f.startJob(formatBarrier("go") + `; cd /usr`)
			f.releaseBarrier("go")
			f.waitUntil("the job ends", func() bool { return !f.listJobs()[0].GetRunning() })
			f.runRequest(&pb.RunRequest{Command: `sleep 0.2`, Session: "another"})
		},
		"before a restart": func(f *fixture) {
			f.assertStdout(`cd /usr`, "")
			f.restartService()
			f.assertResult(f.runRequest(&pb.RunRequest{Command: `:`, Session: "another"}), jobOutcome{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, emulator.Options{})
			saveSession(f)
			f.azure.ReplaceContainer()
			f.waitUntil("the call reaches the new container", func() bool {
				_, err := f.ListJobs(f.newContext(), &pb.ListJobsRequest{})
				return err == nil
			})
			f.assertRestored(f.runCommand(`pwd`), "/usr\n")
			f.assertStdout(`pwd`, "/usr\n")
		})
	}
}

func TestSession_MissingDirectoryRejectsEveryCallUntilReconnect(t *testing.T) {
	t.Parallel()
	for name, deleteDirectory := range map[string]func(*fixture){
		"container": func(f *fixture) { f.azure.ReplaceContainer() },
		"directory": func(f *fixture) { f.assertStdout(`rmdir ~/scratch`, "") },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, emulator.Options{})
			f.assertStdout(`mkdir scratch; cd scratch; x=1`, "")
			deleteDirectory(f)
			// A reconnect before any rejection must not move the session.
			f.reconnect()
			var calls []func() (*pb.JobResult, error)
			for range 6 {
				calls = append(calls, f.runAsync(`touch ran`))
				// Concurrent calls of a client arrive at slightly different times.
				time.Sleep(10 * time.Millisecond)
			}
			for _, call := range calls {
				_, err := call()
				f.assertError(err, errcode.SessionLost, rpcerror.NotExecuted, "home directory")
			}
			f.restartService()
			f.assertRejectedUntilReconnect(`/scratch" does not exist`)
			f.assertStdout(`pwd; ls; echo $x; cd /usr`, f.azure.Home()+"\n1\n")
			f.assertStdout(`pwd`, "/usr\n")
		})
	}
}

func TestStore_RestoresDeletedFilesOfRunningJobs(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	for _, deleteCommand := range []string{
		`rm -rf "${TMPDIR:?}"/*`,
		`find "${TMPDIR:?}" -type f -delete`,
		`rm -rf "${TMPDIR:?}"/*/jobs`,
	} {
		f.assertStdout(`rm -f ~/go* ~/never*`, "")
		finishing := f.startJob(`echo before; ` + formatBarrier("go") + `; echo after; exit 3`)
		cancelled := f.startJob(`echo before; exec 2>&-; ` + formatBarrier("never"))
		f.waitForBarrier("go")
		f.waitForBarrier("never")
		f.runCommand(deleteCommand)
		f.assertStdout(`:`, "")

		runningCount := 0
		for _, job := range f.listJobs() {
			if job.GetRunning() {
				runningCount++
			}
		}
		if runningCount != 2 {
			t.Errorf("after %s, %d jobs are listed as running", deleteCommand, runningCount)
		}
		if got := newJobOutcome(f.cancelJob(cancelled)); got.Stdout != "before\n" || got.Code != 143 {
			t.Errorf("after %s, CancelJob returned %+v", deleteCommand, got)
		}
		f.releaseBarrier("go")
		if got := newJobOutcome(f.requireResult(f.waitForJob(finishing))); got.Stdout != "before\nafter\n" || got.Code != 3 {
			t.Errorf("after %s, ReadJob returned %+v", deleteCommand, got)
		}
	}
}

func TestStore_DoesNotRestoreReplacedSessionFile(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.assertStdout(`x=old`, "")
	job := f.startJob(formatBarrier("go"))
	f.waitForBarrier("go")
	f.assertStdout(`x=new`, "")
	f.runRequest(&pb.RunRequest{Command: `rm -rf "${TMPDIR:?}"/*`, Session: "another"})
	f.releaseBarrier("go")
	f.requireResult(f.waitForJob(job))
	f.assertRestored(f.runCommand(`echo $x`), "new\n")
}
