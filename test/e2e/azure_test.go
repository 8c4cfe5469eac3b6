//go:build linux

package e2e

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/test/harness"
)

func TestCloudShell_ConnectsLazilyAndReconnects(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=echo")
	azure := f.startAzure()
	client := f.startStdio()
	client.listTools(t)
	client.runCommand(t, "echo")
	if requests := azure.Requests(); len(requests) > 0 {
		t.Fatalf("Azure was contacted before it was needed: %v", requests)
	}

	result := client.callTool(t, "azure_shell", harness.Args{
		"command": "cd /usr; cat; echo oops >&2; exit 3",
		"stdin":   "$ in\n",
	})
	assertOutput(t, result, "$ in\n", 3)
	if result.Stderr != "oops\n" || result.Job == "" || result.Running {
		t.Errorf("unexpected result: %+v", result.Output)
	}
	azure.DropSockets()
	assertOutput(t, client.callTool(t, "azure_shell", harness.Args{"command": "pwd"}), "/usr\n", 0)
	result = client.callTool(t, "azure_shell", harness.Args{"command": "pwd", "session": "other"})
	assertOutput(t, result, azure.Home()+"\n", 0)

	terminalCount := azure.TerminalsOpened()
	client.callTool(t, "azure_shell_reconnect", nil)
	if azure.TerminalsOpened() != terminalCount+1 {
		t.Error("reconnecting opened no terminal")
	}
	assertOutput(t, client.callTool(t, "azure_cli", harness.Args{"command": "az group list | grep -c '\"name\"'"}), "2\n", 0)
	for _, request := range azure.Requests() {
		if request.Method == http.MethodDelete {
			t.Errorf("the user's console was deleted: %v", request)
		}
	}
	for _, secret := range []string{"eyJ", "wss:", "servicebus"} {
		if strings.Contains(client.Log(), secret) {
			t.Errorf("the log contains a token or a WebSocket URL:\n%s", client.Log())
		}
	}
}

func TestShellExecute_WorksWithoutAzureCredentials(t *testing.T) {
	t.Parallel()
	client := newLocalFixture(t, "ALLOW_COMMANDS=echo", "AZSHELTER_AZURE=full").startStdio()
	assertError(t, client.callTool(t, "azure_cli", harness.Args{"command": "group list"}), "az login", "did not run")
	assertOutput(t, client.runCommand(t, "echo", "hi"), "hi\n", 0)
}

func TestAzureCredentials_AreInaccessibleToCommands(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=echo")
	f.startAzure()
	f.runScript("ln -s ../outside/key link")
	for envEntry, expectedError := range map[string]string{
		"AZURE_CLIENT_CERTIFICATE_PATH=key.pem":               "could rewrite " + f.workspace + "/key.pem",
		"AZURE_FEDERATED_TOKEN_FILE=" + f.workspace + "/link": "could rewrite",
		"AZSHELTER_WORKSPACE=" + f.home:                       "could rewrite " + f.home + "/.azure",
		"AZSHELTER_READ_PATHS=" + f.home:                      "could read " + f.home + "/.azure",
	} {
		f.assertStartupFails(envEntry, expectedError)
	}

	// The server runs az, outside the sandbox, to obtain a token.
	f.writeFile("bin/az", "#!/bin/sh\n: >"+f.outsideDir+"/escaped\n")
	client := f.setEnv("PATH=" + f.workspace + "/bin:" + strings.TrimSpace(f.runScript("echo $PATH"))).startStdio()
	assertOutput(t, client.callTool(t, "azure_shell", harness.Args{"command": "true"}), "", 0)
	if pathExists(f.outsideDir + "/escaped") {
		t.Error("the server ran an az that commands could have written")
	}
}

func TestCloudShellJob_KeepsRunningAfterCallIsCancelled(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t)
	f.startAzure()
	client := f.startStdio()
	ctx, cancel := context.WithCancel(t.Context())
	script := "cd " + f.workspace + "; : >started; until [ -e go ]; do sleep 0.02; done; echo finished"
	cancelled := make(chan struct{})
	go func() {
		_, _ = client.Call(ctx, "azure_shell", harness.Args{"command": script})
		close(cancelled)
	}()
	waitUntil(t, "the job starts", func() bool { return pathExists(f.workspace + "/started") })
	cancel()
	<-cancelled

	jobList := client.callTool(t, "azure_job_output", nil).Text()
	assertContains(t, jobList, "[still running")
	f.writeFile("go", "")
	assertOutput(t, client.callTool(t, "azure_job_output", harness.Args{"job": strings.Fields(jobList)[0]}), "finished\n", 0)
}

func TestJobTools_CancelAndPaginateOutput(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t)
	f.startAzure()
	client := f.startStdio()

	running := client.callTool(t, "azure_shell", harness.Args{"command": "echo so far; sleep 300", "timeout": 2})
	assertOutput(t, running, "so far\n", -1)
	if !running.Running {
		t.Errorf("unexpected result: %+v", running.Output)
	}
	assertContains(t, running.Text(), running.Job, "azure_job_output")
	assertOutput(t, client.callTool(t, "azure_job_cancel", harness.Args{"job": running.Job}), "so far\n", 143)
	assertError(t, client.callTool(t, "azure_job_output", harness.Args{"job": "no-such-job"}), "job")

	// Paging is lossless, even if a page boundary splits a UTF-8 sequence or JSON escaping enlarges the page.
	const line = "é€\x01<😀\n"
	script := "yes '" + strings.TrimSpace(line) + "' | head -n 50000; yes '€\x02\x02\x02' | head -n 30000 >&2"
	largeJob := client.callTool(t, "azure_shell", harness.Args{"command": script})
	assertContains(t, largeJob.Notes, "offset 0")
	var stdout, stderr strings.Builder
	for offset, pageCount := new(int64), 0; offset != nil && pageCount < 100; pageCount++ {
		page := client.callTool(t, "azure_job_output", harness.Args{"job": largeJob.Job, "offset": *offset})
		stdout.WriteString(page.Stdout)
		stderr.WriteString(page.Stderr)
		offset = page.NextOffset
	}
	if stdout.String() != strings.Repeat(line, 50000) || stderr.String() != strings.Repeat("€\x02\x02\x02\n", 30000) {
		t.Errorf("the pages (%d bytes of stdout, %d of stderr) differ from the job's output", stdout.Len(), stderr.Len())
	}
}
