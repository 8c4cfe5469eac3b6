//go:build linux

package e2e

import (
	"context"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/azshelter/azshelter/test/harness"
)

func TestConfinementOfLifetime_KillsDetachedProcesses(t *testing.T) {
	// newDaemonCommand returns a command that starts daemon in a new session, with SIGTERM ignored, and then runs script.
	newDaemonCommand := func(daemon sleepProcess, script string) []string {
		const launcher = `trap '' TERM; setsid -f sh -c "$0" >/dev/null 2>&1; until test -s "$1"; do sleep 0.01; done; `
		return []string{"sh", "-c", launcher + script, daemon.script(), daemon.pidFile}
	}
	forEachCommandKind(t, func(f *localFixture) {
		unsandboxed := f.newSleepProcess("free")
		f.requireNoError(f.commandUnsandboxed(newDaemonCommand(unsandboxed, "")...).Run())
		if unsandboxed.isReaped() {
			f.Fatal("invalid test case: the daemon also exits without the sandbox")
		}
		f.requireNoError(syscall.Kill(must(strconv.Atoi(unsandboxed.readProcPath()[len("/proc/"):])), syscall.SIGKILL))

		client := f.startStdio()
		completed := f.newSleepProcess("ended")
		result := client.runCommand(f.T, newDaemonCommand(completed, "")...)
		assertOutput(f.T, result, "", 0)
		assertContains(f.T, result.Notes, "left in the background were killed")
		timedOut := f.newSleepProcess("timed-out")
		result = client.runWithTimeout(f.T, newDaemonCommand(timedOut, "echo so far; sleep 300"), 3)
		assertError(f.T, result, "Command timed out after 3 seconds", "so far")
		if !completed.isReaped() || !timedOut.isReaped() || !result.TimedOut || result.ExitCode != nil {
			f.Errorf("reaped after completion: %v, after the timeout: %v, with %+v",
				completed.isReaped(), timedOut.isReaped(), result.Output)
		}

		cancelled := f.newSleepProcess("cancelled")
		ctx, cancel := context.WithCancel(f.Context())
		client.runAsync(ctx, newDaemonCommand(cancelled, "sleep 300"), 300)
		cancelled.waitForStart(f.T)
		cancel()
		waitUntil(f.T, "the cancelled command is reaped", cancelled.isReaped)
	})
}

func TestConfinementOfResources_EnforcesEachLimit(t *testing.T) {
	forEachLandlockABI(t, func(f *localFixture) {
		f.setEnv("ALLOW_COMMANDS=sandboxprobe,sleep,head")
		defaultClient := f.startStdio()
		f.setEnv("AZSHELTER_MAX_PROCESSES=8", "AZSHELTER_MAX_MEMORY_MIB=64")
		f.setEnv("AZSHELTER_MAX_DISK_MIB=16", "AZSHELTER_MAX_OUTPUT_MIB=1")
		limitedClient := f.startStdio()
		for limit, command := range map[string][]string{
			"8 processes (AZSHELTER_MAX_PROCESSES)":       {"sandboxprobe", "processes", "20"},
			"64 MiB of memory (AZSHELTER_MAX_MEMORY_MIB)": {"sandboxprobe", "memory", "100"},
			"64 MiB of memory":                            {"sandboxprobe", "memory-without-main-thread", "100"},
			"16 MiB of disk (AZSHELTER_MAX_DISK_MIB)":     {"sandboxprobe", "disk", "160"},
			"1 MiB of output (AZSHELTER_MAX_OUTPUT_MIB)":  {"head", "-c", "9M", "/dev/zero"},
		} {
			defaultResults := defaultClient.runAsync(f.Context(), command, 100)
			assertError(f.T, limitedClient.runCommand(f.T, command...), limit)
			if result := <-defaultResults; result.Exit() != 0 {
				f.Errorf("%v fails under the default limits too:\n%.500s", command, result.Text())
			}
		}
	})
}

func TestConfinementOfResources_EnforcesDiskLimitOnTmpfs(t *testing.T) {
	forEachLandlockABI(t, func(f *localFixture) {
		workspace := must(os.MkdirTemp("/dev/shm", "e2e-")) //nolint:usetesting // It must be a tmpfs.
		f.Cleanup(func() { os.RemoveAll(workspace) })
		f.chownToUser(workspace)
		// Each stage stays below the limit, and exits before the next one starts.
		command := strings.Fields("sleep 0.5")
		for i := range 8 {
			command = append(command, ";", "head", "-c", "8M", "/dev/zero", ">", strconv.Itoa(i))
		}
		f.setEnv("ALLOW_COMMANDS=head,sleep", "AZSHELTER_WORKSPACE="+workspace, "AZSHELTER_MAX_DISK_MIB=24")
		client := f.startStdio()
		assertError(f.T, client.runCommand(f.T, append(command, ";", "sleep", "3")...), "24 MiB of disk")
	})
}

func TestShutdown_KillsCommandsAndRemovesTempFiles(t *testing.T) {
	for name, stop := range map[string]func(mcpClient) error{
		"SIGTERM":      func(client mcpClient) error { return client.Signal(syscall.SIGTERM) },
		"SIGINT":       func(client mcpClient) error { return client.Signal(syscall.SIGINT) },
		"stdin closed": func(client mcpClient) error { return client.Stdin.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newLocalFixture(t, "ALLOW_COMMANDS=sh,sleep")
			client := f.startStdio()
			child := f.newSleepProcess("child")
			command := []string{"sh", "-c", `sh -c "$0" & wait`, child.script()}
			results := callAsync(t.Context(), client.Client, harness.Args{"command": command})
			child.waitForStart(t)
			f.requireNoError(stop(client))
			assertError(t, <-results, "The service is stopping", "may have run")
			waitUntil(t, "the server exits", func() bool { return client.Signal(syscall.Signal(0)) != nil })
			if remaining := must(os.ReadDir(f.tempDir)); !child.isReaped() || len(remaining) > 0 {
				t.Errorf("child reaped: %v; temporary files left: %v", child.isReaped(), remaining)
			}
		})
	}
}

func TestShutdown_DrainsCallsWithinGracePeriod(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=sh,sleep", "AZSHELTER_SHUTDOWN_GRACE=1m")
	front, exec, _ := f.startServices()
	command := []string{"sh", "-c", ": >started; sleep 1; echo done"}
	results := callAsync(t.Context(), harness.NewHTTPClient(front.Address), harness.Args{"command": command})
	waitUntil(t, "the command starts", func() bool { return pathExists(f.workspace + "/started") })
	f.requireNoError(front.Signal(syscall.SIGTERM))
	f.requireNoError(exec.Signal(syscall.SIGTERM))
	assertOutput(t, <-results, "done\n", 0)
	waitUntil(t, "both exit", func() bool {
		return front.Signal(syscall.Signal(0)) != nil && exec.Signal(syscall.Signal(0)) != nil
	})
}
