//go:build linux

package emulator_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/azshelter/azshelter/test/emulator"
)

// detachedJob starts an orphan process with its own process group and an empty environment, and prints its PID.
const detachedJob = `(trap '' HUP; bash -c 'set -m; env -i sleep 1000 </dev/null &>/dev/null & echo $!')`

func TestDropSockets_EndsShellButNotDetachedJobs(t *testing.T) {
	c := startClient(t, emulator.Options{})
	s := c.openTerminal()
	shell := s.runForPID("echo $$")
	job := s.runForPID(detachedJob)
	c.DropSockets()
	assertEqual(t, c.TerminalsOpen(), 0)
	assertEqual(t, s.readCloseCode(), websocket.CloseAbnormalClosure)
	waitUntil(t, "the shell ends", func() bool { return !isAlive(shell) })
	assertEqual(t, isAlive(job), true)
	c.assertUpgradeRejected(s.url, 404)

	home := c.Home()
	assertEqual(t, c.openTerminal().runCommand("mkdir -p locked/in; chmod 0 locked; pwd"), home)
	assertNoError(t, c.Close())
	assertEqual(t, isAlive(job), false)
	assertNotExist(t, home)
}

func TestReplaceContainer_RemovesOnlyItsProcessesAndFiles(t *testing.T) {
	for name, replace := range map[string]func(*client){
		"by Azure":  (*client).ReplaceContainer,
		"by DELETE": func(c *client) { c.sendRequest("DELETE", c.arm+consolePath, "").assertStatus(200, "") },
	} {
		t.Run(name, func(t *testing.T) {
			unrelatedProcess := exec.CommandContext(t.Context(), "sleep", "1000")
			assertNoError(t, unrelatedProcess.Start())
			t.Cleanup(func() { _ = unrelatedProcess.Wait() })
			otherTerminal := startClient(t, emulator.Options{}).openTerminal()

			c := startClient(t, emulator.Options{})
			s := c.openTerminal()
			s.runCommand("touch ~/a $TMPDIR/b")
			shell := s.runForPID("echo $$")
			job := s.runForPID(detachedJob)
			home := c.Home()
			replace(c)
			assertEqual(t, isAlive(shell) || isAlive(job), false)
			assertEqual(t, s.readCloseCode(), websocket.CloseGoingAway)
			assertNotExist(t, home+"/a")
			assertEqual(t, c.Home(), home)
			c.sendRequest("POST", s.console+terminalsPath, "{}").assertStatus(404, "EndpointNotFound")
			c.sendRequest("GET", c.arm+consolePath, "").assertStatus(404, "ConsoleNotFound")
			assertEqual(t, c.openTerminal().runCommand("ls ~; ls $TMPDIR"), "")

			assertEqual(t, otherTerminal.runCommand("echo here"), "here")
			// Readlink fails for a zombie, which has no executable.
			_, err := os.Readlink("/proc/" + strconv.Itoa(unrelatedProcess.Process.Pid) + "/exe")
			assertNoError(t, err)
		})
	}
}

func TestReplaceContainer_KeepsMountedHomeAndStableAddress(t *testing.T) {
	c := startClient(t, emulator.Options{Mounted: true, StableAddress: true})
	old := c.openTerminal()
	old.runCommand("touch ~/kept $TMPDIR/lost")
	c.ReplaceContainer()
	s := c.openTerminal()
	assertEqual(t, s.console, old.console)
	assertEqual(t, s.runCommand("ls ~; ls $TMPDIR"), "kept")
}

func TestSubreaper_KillsJobsWhenProgramIsKilled(t *testing.T) {
	const subprocessVariable = "EMULATOR_TEST_SUBPROCESS"
	if os.Getenv(subprocessVariable) != "" {
		fmt.Println(startClient(t, emulator.Options{}).openTerminal().runForPID("unset HISTFILE; " + detachedJob))
		assertNoError(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	program := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	program.Env = append(os.Environ(), subprocessVariable+"=1", "TMPDIR="+t.TempDir())
	output, _ := program.Output()
	job, err := strconv.Atoi(strings.TrimSpace(string(output)))
	assertNoError(t, err)
	waitUntil(t, "the job ends", func() bool { return !isAlive(job) })
}

func assertNotExist(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("expected %s not to exist, got %v", path, err)
	}
}
