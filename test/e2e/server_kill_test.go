//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/test/harness"
)

// hasExited accepts a zombie: after the server is killed, reaping depends on the host's init process.
func (p sleepProcess) hasExited() bool {
	status, err := os.ReadFile(p.readProcPath() + "/status")
	return err != nil || strings.Contains(string(status), "State:\tZ")
}

func killServer(t *testing.T, server *harness.Process) {
	t.Helper()
	err := server.Kill()
	if err != nil {
		t.Fatal(err)
	}
	select {
	case <-server.Done:
	case <-time.After(harness.Timeout):
		t.Fatal("the server did not exit after SIGKILL")
	}
}

// startKillableServer is like startStdio, but does not expect a clean exit.
func (f *localFixture) startKillableServer() mcpClient {
	server := must(f.Start("stdio"))
	f.Cleanup(func() { _ = server.Kill() })
	f.requireNoError(server.Initialize(f.Context()))
	return mcpClient{server}
}

func globPaths(pattern string) []string { return must(filepath.Glob(pattern)) }

func TestServerKill_KillsAllDescendants(t *testing.T) {
	forEachLandlockABI(t, func(f *localFixture) {
		client := f.setEnv("ALLOW_COMMANDS=bash,sh,sleep,setsid").startKillableServer()
		descendants := []sleepProcess{
			f.newSleepProcess("grandchild"),
			f.newSleepProcess("setsid"),
			f.newSleepProcess("setpgid"),
		}
		command := []string{"bash", "-c", `trap '' TERM HUP IO; sh -c "$0" & setsid -f sh -c "$1"; set -m; sh -c "$2" & wait`}
		for _, descendant := range descendants {
			command = append(command, descendant.script())
		}
		client.runAsync(f.Context(), command, 300)
		for _, descendant := range descendants {
			descendant.waitForStart(f.T)
		}
		if slices.ContainsFunc(descendants, sleepProcess.hasExited) {
			f.Fatal("a descendant exited before the server was killed")
		}
		killServer(f.T, client.Process)
		for _, descendant := range descendants {
			waitUntil(f.T, "the process in "+descendant.pidFile+" exits", descendant.hasExited)
		}
	})
}

func TestServerKill_KillsProcessGroupWithoutSandbox(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "AZSHELTER_LANDLOCK_ABI=0", "AZSHELTER_SANDBOX=optional")
	grandchild := f.newSleepProcess("grandchild")
	launcher := f.writeFile(f.outsideDir+"/launcher", fmt.Sprintf("#!/bin/sh\nsh -c '%s' &\nwait\n", grandchild.script()))
	client := f.setEnv("ALLOW_COMMANDS=" + launcher).startKillableServer()
	client.runAsync(t.Context(), []string{launcher}, 300)
	grandchild.waitForStart(t)
	killServer(t, client.Process)
	waitUntil(t, "the grandchild exits", grandchild.hasExited)
}

func TestServerKill_NextStartRemovesOnlyStaleTempDirectories(t *testing.T) {
	forEachLandlockABI(t, func(f *localFixture) {
		f.setEnv("ALLOW_COMMANDS=sh,mkdir,chmod")
		fillTempDirectory := func(client mcpClient) string {
			script := `cd "$TMPDIR" && mkdir read-only && : >read-only/file && chmod 500 read-only && echo "$PWD"`
			result := client.runCommand(f.T, "sh", "-c", script)
			if result.Exit() != 0 {
				f.Fatal(result.Text())
			}
			return filepath.Dir(strings.TrimSpace(result.Stdout))
		}
		killed := f.startKillableServer()
		staleDirectory := fillTempDirectory(killed)
		liveDirectory := fillTempDirectory(f.startStdio())
		unrelatedFile := f.writeFile(f.tempDir+"/azshelter-123/notes", "not a server's directory")
		killServer(f.T, killed.Process)
		if !pathExists(staleDirectory) {
			f.Fatalf("%s was removed before the next start", staleDirectory)
		}

		f.requireNoError(f.startStdio().Stop()) // A clean exit waits for the cleanup.
		if pathExists(staleDirectory) {
			f.Errorf("the killed server's %s remains", staleDirectory)
		}
		for _, path := range []string{liveDirectory + "/tmp/read-only/file", unrelatedFile} {
			if !pathExists(path) {
				f.Errorf("%s was removed", path)
			}
		}
	})
}

func TestServerKill_NextStartRemovesOnlyStaleEphemeralWorkspaces(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t)
	services := newMultiCallerFixture(f)
	services.setProfiles(` [{name: all, match: {subjects: ["key:*"]}, commands: [sh, sleep]}]`)
	startEphemeralCall := func(server *harness.Process, marker string) string {
		services.front = server
		services.exec = server
		client := services.newCaller("key-a")
		request := &execv1.RunRequest{Command: []string{"sh", "-c", ": >" + marker + "; sleep 300"}, ThrowawayWorkspace: true}
		go client.Run(client.ctx, request) //nolint:errcheck // It is killed or cancelled.
		pattern := f.workspace + "/*/call-*/work/" + marker
		waitUntil(t, "the command starts", func() bool { return len(globPaths(pattern)) == 1 })
		return globPaths(pattern)[0]
	}
	killed := must(f.StartServer("serve", "exec"))
	t.Cleanup(func() { _ = killed.Kill() })
	startEphemeralCall(killed, "stale")
	liveFile := startEphemeralCall(f.startServer("serve", "exec"), "live")
	persistentFile := f.writeFile(globPaths(f.workspace + "/*/work")[0]+"/file", "persistent")
	killServer(t, killed)

	f.requireNoError(f.startServer("serve", "exec").Stop())
	remaining := globPaths(f.workspace + "/*/call-*")
	if len(remaining) != 1 || !pathExists(liveFile) || !pathExists(persistentFile) {
		t.Errorf("expected only the workspace of %s, got %v; persistent file exists: %v",
			liveFile, remaining, pathExists(persistentFile))
	}
}

func TestServerKill_NextStartRemovesTemporaryCallerFiles(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "AZSHELTER_WORKSPACE=")
	newMultiCallerFixture(f).setProfiles(` [{name: all, match: {subjects: ["key:*"]}, commands: [cat]}]`)
	killServer(t, must(f.StartServer("serve", "exec")))
	keyFiles := globPaths(f.tempDir + "/*/callers.key")
	if len(keyFiles) != 1 {
		t.Fatal("the server created no temporary root for callers' files")
	}
	f.requireNoError(must(f.WithEnv("AZSHELTER_WORKSPACE="+filepath.Dir(keyFiles[0])).StartServer("serve", "exec")).Stop())
	if !pathExists(keyFiles[0]) {
		t.Fatal("a server removed the stale directory that is its configured workspace")
	}
	f.requireNoError(f.startServer("serve", "exec").Stop())
	remaining := globPaths(f.tempDir + "/*")
	if len(remaining) > 0 {
		t.Errorf("%v remains", remaining)
	}
}
