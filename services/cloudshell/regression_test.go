//go:build linux

package cloudshell_test

// Each test here is a minimal reproduction of a bug that users reported against another
// Cloud Shell client or terminal tool.

import (
	"strings"
	"testing"
	"time"

	"github.com/azshelter/azshelter/internal/rpcerror"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/test/emulator"
)

// https://github.com/microsoft/terminal/issues/2371
func TestAz_StaysAuthenticatedAfterTokenExpiry(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	for range 2 {
		f.assertAzAuthenticated()
		f.azure.ExpireTokens()
	}
}

// https://github.com/microsoft/terminal/issues/16098
func TestConnect_BuildsRelayWebSocketURL(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.assertStdout(`echo hi`, "hi\n")
	for _, r := range f.azure.Requests() {
		isSocket := strings.Contains(r.Path, "/terminals/")
		if isSocket != strings.HasPrefix(r.Path, "/$hc/") || r.Status >= 400 {
			t.Errorf("unexpected request %v", r)
		}
	}
}

// https://github.com/microsoft/vscode-azure-account/issues/294
func TestDoctor_OnboardKeepsVNetSettings(t *testing.T) {
	f := newFixture(t, emulator.Options{Isolated: true, Mounted: true})
	f.assertContains(f.runDoctor(true), "Network: Isolated")
	f.assertStdout(`echo hi`, "hi\n")
	if f.countRequests("PUT", "/cloudconsole") > 0 {
		t.Error("the settings were overwritten")
	}
}

// https://github.com/microsoft/vscode-azure-account/issues/32
func TestPing_DetectsStalledWebSocket(t *testing.T) {
	f := newFixture(t, emulator.Options{}, withShortReadTimeout, func(f *fixture) { f.timing.ResponseTimeout = time.Hour })
	f.assertRecovers(f.azure.StallSockets)
}

// https://github.com/Azure/CloudShell/issues/228
func TestRun_DoesNotRepeatJobOfReplacedContainer(t *testing.T) {
	f := newFixture(t, emulator.Options{Mounted: true})
	call := f.runAsync(`echo run >>runs; : >long.reached; sleep 1500`)
	f.waitForBarrier("long")
	job := f.listJobs()[0].GetJob()
	f.azure.ReplaceContainer()
	_, err := call()
	f.assertError(err, errcode.JobLost, rpcerror.Executed, "outcome of job "+job+" is unknown")
	f.assertStdout(`cat runs`, "run\n")
}

// https://github.com/OpenHands/OpenHands/pull/10557
func TestRun_CompletesAfterStrictMode(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.assertStdout(`set -euo pipefail`, "")
	f.assertStdout(`echo ok`, "ok\n")
}

// https://github.com/xuzhougeng/wispterm/pull/615
func TestRun_UnterminatedHeredocDoesNotAffectNextCall(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	result := f.runCommand("cat <<EOF\nonly this")
	if string(result.GetStdout()) != "only this\n" {
		t.Errorf("got %v", result)
	}
	f.assertStdout(`echo clean`, "clean\n")
}

// https://github.com/classfang/ssh-mcp-server/pull/80
func TestConnect_IgnoresTerminalEcho(t *testing.T) {
	// While the shell starts, the terminal echoes the loader, and readline then echoes it again.
	f := newFixture(t, emulator.Options{ShellStartDelay: 500 * time.Millisecond})
	f.assertStdout(`echo hi`, "hi\n")
	if openedCount := f.azure.TerminalsOpened(); openedCount != 1 {
		t.Errorf("opened %d terminals, expected 1", openedCount)
	}
}

// https://github.com/pensarai/apex/pull/625
func TestRun_IsolatesStdinProcessesAndOutputPerJob(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.assertStdout(`cat`, "")

	job := f.startJob(`sh -c 'echo $$ >>~/pids; exec sleep 99' | sh -c 'echo $$ >>~/pids; : >~/up.reached; exec cat'`)
	f.waitForBarrier("up")
	f.cancelJob(job)
	f.assertStdout(printLiveProcesses, "")

	f.assertStdout(`{ `+formatBarrier("go")+`; echo stray; : >~/printed.reached; } & echo mine`, "mine\n")
	f.assertStdout(`: >~/go; until [[ -e ~/printed.reached ]]; do sleep 0.05; done; echo next`, "next\n")
}

// https://github.com/stagewise-io/stagewise/pull/1445
func TestRun_DoesNotTruncateLongLine(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	line := strings.Repeat("0123456789", 1024)
	f.assertStdout("echo "+line, line+"\n")
}
