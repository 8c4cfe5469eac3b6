//go:build linux && az

package cloudshell_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/test/emulator"
)

// printAzProcessStat fails with an error that quotes /proc/self/stat of the process in which az runs.
const printAzProcessStat = `az cloud show --name @/proc/self/stat`

var processStatPattern = regexp.MustCompile(`(\d+) \(.*\) \w (\d+) \d+ (\d+) `)

// findServerPID returns the PID of the fork server that ran command, or 0 if az ran in a new process.
func (f *fixture) findServerPID(command string) int {
	f.t.Helper()
	stderr := f.runCommand(command).GetStderr()
	status := processStatPattern.FindStringSubmatch(string(stderr))
	if status == nil {
		f.t.Fatalf("unexpected stderr %q", stderr)
	}
	isSessionLeader := status[1] == status[3]
	if !isSessionLeader {
		return 0
	}
	parent, _ := strconv.Atoi(status[2])
	return parent
}

func (f *fixture) waitForForkServer() (serverPID int) {
	f.t.Helper()
	f.waitUntil("az runs in the fork server", func() bool {
		serverPID = f.findServerPID(printAzProcessStat)
		return serverPID != 0
	})
	return serverPID
}

// startBlockedAz starts a job whose az runs in a fork and blocks on reading the FIFO ~/name.
func (f *fixture) startBlockedAz(serverPID int) (job string, forkPID int) {
	f.t.Helper()
	job = f.startJob(`az group show --query name -o tsv --name @$HOME/name`)
	f.waitUntil("the fork server has a child", func() bool {
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", serverPID))
		forkPID, _ = strconv.Atoi(strings.TrimSpace(string(children)))
		return forkPID != 0
	})
	return job, forkPID
}

func hasExited(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err != nil || strings.Contains(string(status), ") Z ")
}

func TestRealAzForkServer_MatchesNewProcess(t *testing.T) {
	f := newFixture(t, emulator.Options{RealAz: true})
	if f.findServerPID(printAzProcessStat) != 0 {
		t.Error("the first command waited for the fork server")
	}
	serverPID := f.waitForForkServer()
	f.assertStdout(`mkdir -p "$TMPDIR/a b" && cd "$TMPDIR/a b" && echo rg-staging >group`, "")
	for _, line := range []string{
		`az group list -o table`,
		`az group show --name @group --query name >out; cat out`,
		`az group show --name @- -o tsv <group | cut -f 4`,
		`az group show --name @<(echo rg-staging)`,
		`az group show --name absent 2>&1; echo "$? $_"`,
		`az group show --name $'\xff\n' --no-such-option ''`,
		`az group show`,
		`az account show <&-`,
	} {
		f.assertResult(f.runCommand(line), newJobOutcome(f.runCommand(":; "+line)))
	}
	if got := f.waitForForkServer(); got != serverPID {
		t.Errorf("fork server %d has replaced %d", got, serverPID)
	}
	if entries, err := os.ReadDir(f.azure.Home()); err != nil || len(entries) > 0 {
		t.Errorf("the home directory contains %v (%v)", entries, err)
	}
	f.assertStdout(`az version -o none; declare -F az; echo "$PATH" | grep -cF "$TMPDIR/azshelter-"; :`, "0\n")
	f.assertStdout(`az version -o none; rm -r "$TMPDIR"/azshelter-*/az-*; az account show --query state`, "\"Enabled\"\n")
}

func TestRealAzForkServer_AppliesSessionChanges(t *testing.T) {
	f := newFixture(t, emulator.Options{RealAz: true})
	first := f.waitForForkServer()
	f.assertStdout(`export AZURE_CORE_OUTPUT=tsv`, "")
	f.assertStdout(`az account show --query state`, "Enabled\n")
	f.waitUntil("the first fork server exits", func() bool { return hasExited(first) })
	f.waitForForkServer()
	f.assertStdout(`az account show --query state; kept=yes`, "Enabled\n")
	f.assertStdout(`echo $kept; az() { echo mine; }`, "yes\n")
	f.assertStdout(`az account show; unset -f az`, "mine\n")

	// This launcher finds Python relative to its own path, as Microsoft's launchers do.
	f.assertStdout(`mkdir ~/bin; ln -s "$(az --version 2>&1 | sed -n "s/^Python location '\(.*\)'/\1/p")" ~/bin/python`, "")
	f.writeHomeFile("bin/az", "#!/usr/bin/env bash\nhere=$(dirname \"${BASH_SOURCE[0]}\")\n"+
		"AZURE_CORE_OUTPUT=yaml \"$here/python\" -Im azure.cli \"$@\"\n")
	f.waitForForkServer()
	f.assertStdout(`az account show --query '[state]'`, "- Enabled\n")

	f.assertStdout(`echo 'echo "script: $*"; exit 7' >~/bin/az`, "")
	f.assertResult(f.runCommand(`az account show`), jobOutcome{Stdout: "script: account show\n", Code: 7})
}

func TestRealAzForkServer_SupportsReconnectAndCancel(t *testing.T) {
	f := newFixture(t, emulator.Options{RealAz: true})
	f.assertStdout(`mkfifo ~/name`, "")
	serverPID := f.waitForForkServer()

	job, _ := f.startBlockedAz(serverPID)
	if f.findServerPID(printAzProcessStat) != 0 {
		t.Error("a busy fork server accepted a command")
	}
	f.azure.DropSockets()
	f.assertStdout(`echo rg-staging >~/name`, "")
	f.assertResult(f.requireResult(f.waitForJob(job)), jobOutcome{Stdout: "rg-staging\n"})

	f.waitForForkServer()
	job, forkPID := f.startBlockedAz(serverPID)
	if code := f.cancelJob(job).GetExitCode(); code != 143 {
		t.Errorf("the cancelled job exited with %d", code)
	}
	f.waitUntil("the fork exits", func() bool { return hasExited(forkPID) })
	if got := f.waitForForkServer(); got != serverPID {
		t.Errorf("cancelling a job terminated the fork server")
	}

	job, forkPID = f.startBlockedAz(serverPID)
	f.waitUntil("the fork has the job's stdin", func() bool {
		stdin, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/0", forkPID))
		return filepath.Ext(stdin) == ".stdin"
	})
	f.assertStdout(fmt.Sprint("kill -KILL ", serverPID), "")
	if code := f.requireResult(f.waitForJob(job)).GetExitCode(); code != 137 || !hasExited(serverPID) {
		t.Errorf("the job exited with %d when its fork server was killed", code)
	}
	f.waitUntil("the fork exits", func() bool { return hasExited(forkPID) })
	f.waitForForkServer()
}
