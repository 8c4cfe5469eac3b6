//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/test/harness"
)

// setDescriptorLimit changes a running server's soft RLIMIT_NOFILE, and returns the previous value.
func (f *localFixture) setDescriptorLimit(server *harness.Process, count uint64) uint64 {
	var limit unix.Rlimit
	f.requireNoError(unix.Prlimit(server.Pid, unix.RLIMIT_NOFILE, nil, &limit))
	f.requireNoError(unix.Prlimit(server.Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: count, Max: limit.Max}, nil))
	return limit.Cur
}

func TestWatchdog_KillsACallThatItCannotMeasure(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=sh,sleep,echo")
	client := f.startStdio()
	command := f.newSleepProcess("command")
	results := client.runAsync(t.Context(), command.command(), 300)
	command.waitForStart(t)
	originalLimit := f.setDescriptorLimit(client.Process, 3)
	waitUntil(t, "the command is killed", command.isReaped)
	assertError(t, <-results, "limits could not be enforced", "too many open files")
	assertError(t, client.runCommand(t, "echo", "rejected"), "free file descriptors", "RLIMIT_NOFILE")

	f.setDescriptorLimit(client.Process, originalLimit)
	assertOutput(t, client.runCommand(t, "echo", "recovered"), "recovered\n", 0)
}

func TestDescriptorPressure_EvictsIdleCallersAndKeepsTheirFiles(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t)
	const profiles = ` [{name: all, match: {subjects: ["idp:*"]}, commands: [echo, cat]}]`
	services := newMultiCallerFixture(f).startWithProfiles(profiles)
	f.setDescriptorLimit(services.exec, 128)
	// Each idle caller has at least two descriptors, so these cannot all stay cached.
	var callers []caller
	for i := range 100 {
		client := services.newCaller(services.issuer.Token(fmt.Sprint("user", i), nil))
		assertOutput(t, client.runCommand(t, "echo", fmt.Sprint(i), ">", "file"), "", 0)
		callers = append(callers, client)
	}
	assertOutput(t, callers[0].runCommand(t, "cat", "file"), "0\n", 0)
}

func TestDescriptorPressure_DeniesProcessGroupsBeforeTheWatchdogFails(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=bash,setsid,sleep")
	client := f.startStdio()
	f.setDescriptorLimit(client.Process, 128)
	const script = "for i in {1..80}; do setsid -f sleep 100 >/dev/null; done; sleep 1; echo done"
	result := client.runCommand(t, "bash", "-c", script)
	assertOutput(t, result, "done\n", 0)
	assertContains(t, result.Text(), "setsid failed: Resource temporarily unavailable")
}

// runWithDiskLimit runs test on a disk and on a tmpfs, with a disk limit of 16 MiB.
func runWithDiskLimit(t *testing.T, test func(*localFixture, mcpClient)) {
	for name, parent := range map[string]string{"disk": "/var/tmp", "tmpfs": "/dev/shm"} {
		t.Run(name, func(t *testing.T) {
			forEachLandlockABI(t, func(f *localFixture) {
				f.workspace = must(os.MkdirTemp(parent, "e2e-")) //nolint:usetesting // The file system matters.
				f.Cleanup(func() { os.RemoveAll(f.workspace) })
				f.chownToUser(f.workspace)
				f.setEnv("ALLOW_COMMANDS=bash,head,sleep,wc", "AZSHELTER_WORKSPACE="+f.workspace, "AZSHELTER_MAX_DISK_MIB=16")
				test(f, f.startStdio())
			})
		})
	}
}

func TestDiskLimit_IgnoresPipeTrafficWhileAnotherCallWritesFiles(t *testing.T) {
	runWithDiskLimit(t, func(f *localFixture, client mcpClient) {
		script := "head -c 64M /dev/zero | wc -c 2>/dev/null; until test -e stop; do sleep 0.05; done"
		results := client.runAsync(f.Context(), []string{"bash", "-c", script}, 100)
		// These concurrent calls write 48 MiB in total, but each stays below the limit.
		for i := range 8 {
			command := strings.Fields(fmt.Sprintf("sleep 0.1 ; head -c 6M /dev/zero > %d", i))
			assertOutput(f.T, client.runCommand(f.T, command...), "", 0)
		}
		f.writeFile("stop", "")
		assertOutput(f.T, <-results, "67108864\n", 0)
	})
}

func TestDiskLimit_CountsFilesOfShortLivedDescendants(t *testing.T) {
	runWithDiskLimit(t, func(f *localFixture, client mcpClient) {
		script := "for i in {1..40}; do sleep 0.1; head -c 4M /dev/zero >$i; done"
		assertError(f.T, client.runCommand(f.T, "bash", "-c", script), "16 MiB of disk")
	})
}

func TestReaper_ReapsOrphansOfAzureCLICredential(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=echo")
	f.startAzure()
	orphan := f.newSleepProcess("orphan")
	// Like az, it leaves a background process behind.
	fakeAz := fmt.Sprintf("#!/bin/sh\nsleep 0.2 >/dev/null 2>&1 &\necho $! >%s\nexit 1\n", orphan.pidFile)
	f.writeFile(f.outsideDir+"/bin/az", fakeAz)
	path := f.outsideDir + "/bin:" + os.Getenv("PATH")
	client := f.setEnv("PATH="+path, "AZURE_TOKEN_CREDENTIALS=AzureCLICredential").startStdio()
	assertError(t, client.callTool(t, "azure_shell", harness.Args{"command": "true"}), "az login")
	orphan.waitForStart(t)
	waitUntil(t, "the orphan is reaped", orphan.isReaped)
}
