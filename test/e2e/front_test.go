//go:build linux

package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/azshelter/azshelter/internal/rpc"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/test/emulator"
	"github.com/azshelter/azshelter/test/harness"
)

func TestResult_InvalidUTF8IsLossyAndAvailableInBase64(t *testing.T) {
	t.Parallel()
	const content = "caf\xe9\x00\n"
	f := newLocalFixture(t, "ALLOW_COMMANDS=cat")
	f.startAzure()
	f.writeFile("latin1.txt", content)
	client := f.startStdio()
	assertLossy := func(result harness.Result, tool string) {
		if !result.Lossy {
			t.Errorf("lossy is false in %+v", result.Output)
		}
		assertContains(t, result.Text(), "lossy", tool, `output_encoding "base64"`)
	}
	assertBase64Exact := func(tool string, args harness.Args) {
		args["output_encoding"] = "base64"
		assertOutput(t, client.callTool(t, tool, args), base64.StdEncoding.EncodeToString([]byte(content)), 0)
	}

	assertLossy(client.runCommand(t, "cat", "latin1.txt"), "shell_execute")
	assertBase64Exact("shell_execute", harness.Args{"command": []string{"cat", "latin1.txt"}})

	job := client.callTool(t, "azure_shell", harness.Args{"command": `printf 'caf\xe9\0\n'`})
	assertLossy(job, "azure_job_output")
	assertLossy(client.callTool(t, "azure_cli", harness.Args{"command": `version; printf '\xff'`}), "azure_job_output")
	assertLossy(client.callTool(t, "azure_job_output", harness.Args{"job": job.Job, "offset": 0}), "azure_job_output")
	assertLossy(client.callTool(t, "azure_job_cancel", harness.Args{"job": job.Job}), "azure_job_output")
	assertBase64Exact("azure_job_output", harness.Args{"job": job.Job})
	assertBase64Exact("azure_job_output", harness.Args{"job": job.Job, "offset": 0})
}

func TestResult_StatesTheCloudShellStartingDirectory(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t)
	azure := f.startAzure()
	client := f.startStdio()
	assertDirectory := func(expected, tool string, args harness.Args) harness.Result {
		result := client.callTool(t, tool, args)
		if result.Directory != expected {
			t.Errorf("%s: directory is %q, expected %q", tool, result.Directory, expected)
		}
		assertContains(t, result.Text(), fmt.Sprintf("started in %q", expected))
		return result
	}
	assertDirectory(azure.Home(), "azure_shell", harness.Args{"command": "cd /usr"})
	assertDirectory("/usr", "azure_cli", harness.Args{"command": "group list"})
	running := assertDirectory("/usr", "azure_shell", harness.Args{"command": "cd /; sleep 300", "timeout": 2})
	assertDirectory("/usr", "azure_job_output", harness.Args{"job": running.Job, "timeout": 0, "offset": 0})
	assertDirectory("/usr", "azure_job_cancel", harness.Args{"job": running.Job})
}

func TestJobList_PersistsAcrossRestartAndReportsOutage(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "AZSHELTER_AZURE_CLI=sandbox")
	azure := f.startAzure()
	first := f.startStdio()
	job := first.callTool(t, "azure_shell", harness.Args{"command": "sleep 300", "timeout": 1})
	f.requireNoError(first.Stop())

	second := f.startStdio()
	azure.Fail(emulator.Failure{RequestCount: 1, PathSuffix: "/consoles/default", Status: http.StatusForbidden, Code: "Denied"})
	incomplete := second.callTool(t, "azure_job_output", nil)
	assertContains(t, incomplete.Notes, "The list is incomplete", "403")
	assertContains(t, incomplete.Text(), incomplete.Notes)
	assertContains(t, second.callTool(t, "azure_job_output", nil).Text(), job.Job+" [still running")
}

func TestStdio_OversizedRequestIsRejectedUnderItsID(t *testing.T) {
	t.Parallel()
	client := newLocalFixture(t, "ALLOW_COMMANDS=cat").startStdio()
	// The TypeScript SDK puts the id last.
	const request = `{"method":"tools/call","params":{"name":"shell_execute","arguments":{"stdin":"%s"}},` +
		`"jsonrpc":"2.0","id":"large"}`
	must(fmt.Fprintf(client.Stdin, request+"\n", strings.Repeat("x", 17<<20)))
	select {
	case response := <-client.UnmatchedLines:
		assertContains(t, string(response), `"id":"large"`, "over the limit")
	case <-time.After(harness.Timeout):
		t.Fatal("the request got no response")
	}
	assertOutput(t, client.runCommand(t, "cat"), "", 0)
}

func TestConnect_SendsTheSessionID(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=echo")
	endpoint := must(url.Parse(f.startServer("http").Address))
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: endpoint.Host})
	sessionIDs := make(chan string, 10)
	proxy.ModifyResponse = func(response *http.Response) error {
		sessionIDs <- response.Request.Header.Get("Mcp-Session-Id")
		sessionIDs <- response.Header.Get("Mcp-Session-Id")
		return nil
	}
	recorder := httptest.NewServer(proxy)
	defer recorder.Close()
	bridge := must(f.Start("connect", recorder.URL+"/mcp", "--token-file", f.writeFile(f.outsideDir+"/token", "unused")))
	f.stopOnCleanup(bridge.Process)
	f.requireNoError(bridge.Initialize(t.Context()))
	assertOutput(t, mcpClient{bridge}.runCommand(t, "echo"), "\n", 0)

	close(sessionIDs)
	var actual []string
	for id := range sessionIDs {
		actual = append(actual, id)
	}
	if len(actual) != 4 || actual[1] == "" || !slices.Equal(actual, []string{"", actual[1], actual[1], ""}) {
		t.Errorf("the requests and responses had the session ids %q", actual)
	}
}

// listenWithFewDescriptors starts a server with RLIMIT_NOFILE 256, and returns its admin address too.
func listenWithFewDescriptors(f *localFixture, arguments string) (server *harness.Process, adminAddress string) {
	binary := f.Binary
	f.Binary = "sh"
	server = f.setEnv("AZSHELTER_ADMIN_LISTEN=localhost:0").startServer("-c", "ulimit -n 256; exec "+binary+" "+arguments)
	return server, regexp.MustCompile(`msg=admin address=(\S+)`).FindStringSubmatch(server.Log())[1]
}

// openIdleConnections opens 300 connections that send prefix and then nothing.
func openIdleConnections(t *testing.T, address, prefix string) {
	for range 300 {
		conn := must(net.DialTimeout("tcp", address, harness.Timeout))
		t.Cleanup(func() { conn.Close() })
		must(io.WriteString(conn, prefix))
	}
}

func assertFreeDescriptors(t *testing.T, server *harness.Process) {
	t.Helper()
	descriptorCount := len(must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", server.Pid))))
	if descriptorCount == 0 || descriptorCount > 160 {
		t.Errorf("the server has %d of 256 descriptors open, expected 1 to 160", descriptorCount)
	}
}

const waitForResumeScript = "touch started; until [ -e resume ]; do sleep 0.05; done; echo completed"

func TestHTTPListener_IdleConnectionsDoNotBlockCalls(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=sh,touch,sleep,echo")
	server, adminAddress := listenWithFewDescriptors(f, "http")
	call := func(command ...string) harness.Result {
		args := harness.Args{"command": command, "timeout": 300}
		result, err := harness.NewHTTPClient(server.Address).Call(t.Context(), "shell_execute", args)
		if err != nil {
			t.Error(err)
		}
		return result
	}
	inFlight := make(chan harness.Result, 1)
	go func() { inFlight <- call("sh", "-c", waitForResumeScript) }()
	waitUntil(t, "the command starts", func() bool { return pathExists(f.workspace + "/started") })

	const stalledBody = "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{"
	openIdleConnections(t, must(url.Parse(server.Address)).Host, stalledBody)
	openIdleConnections(t, adminAddress, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
	assertOutput(t, call("echo", "new"), "new\n", 0)
	probe, err := (&http.Client{Timeout: harness.Timeout}).Get("http://" + adminAddress + "/healthz")
	f.requireNoError(err)
	probe.Body.Close()
	assertFreeDescriptors(t, server)

	f.writeFile("resume", "")
	assertOutput(t, <-inFlight, "completed\n", 0)
}

func TestGRPCListener_IdleConnectionsDoNotBlockCalls(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=sh,touch,sleep,echo")
	server, _ := listenWithFewDescriptors(f, "serve exec")
	newClient := func() execv1.ExecServiceClient {
		conn := must(rpc.Dial(server.Address, rpc.TLSOptions{}, rpc.RoundRobin, rpc.ConnectTimeout{Duration: harness.Timeout}))
		t.Cleanup(func() { conn.Close() })
		return execv1.NewExecServiceClient(conn)
	}
	inFlight := must(newClient().Stream(newTimeoutContext(t)))
	start := &execv1.RunRequest{Command: []string{"sh", "-c", waitForResumeScript}}
	f.requireNoError(inFlight.Send(newStartMessage(start)))
	waitUntil(t, "the command starts", func() bool { return pathExists(f.workspace + "/started") })

	// The client preface and an empty SETTINGS frame complete the handshake.
	openIdleConnections(t, server.Address, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00")
	response, err := newClient().Run(newTimeoutContext(t), &execv1.RunRequest{Command: []string{"echo", "new"}})
	f.requireNoError(err)
	assertContains(t, string(response.GetStdout()), "new\n")
	assertFreeDescriptors(t, server)

	f.writeFile("resume", "")
	output, err := inFlight.Recv()
	f.requireNoError(err)
	assertContains(t, string(output.GetStdout()), "completed\n")
}
