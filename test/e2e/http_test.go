//go:build linux

package e2e

import (
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/test/harness"
)

const pingRequest = `{"jsonrpc":"2.0","id":1,"method":"ping"}`

func postJSON(t *testing.T, url, body string, headers ...string) (int, string) {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "*/*")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	response, err := (&http.Client{Timeout: harness.Timeout}).Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func TestHTTP_RejectsInvalidRequests(t *testing.T) {
	t.Parallel()
	url := newLocalFixture(t, "AZSHELTER_LISTEN=", "PORT=0").startServer("http").Address
	for _, testCase := range []struct {
		body, header string
		status       int
	}{
		{pingRequest, "Origin: https://example.com", http.StatusForbidden},
		{pingRequest, "Origin: null", http.StatusForbidden},
		{pingRequest, "Origin: http://localhost:1", http.StatusForbidden},
		{pingRequest, "Host: example.com", http.StatusForbidden},
		{pingRequest, "Host: localhost.example.com", http.StatusForbidden},
		{pingRequest, "Content-Type: text/plain", http.StatusUnsupportedMediaType},
		{"{", "X: y", http.StatusBadRequest},
		{"null", "X: y", http.StatusBadRequest},
		{strings.Repeat(" ", 16<<20+1), "X: y", http.StatusRequestEntityTooLarge},
		{pingRequest, "Origin: " + strings.TrimSuffix(url, "/mcp"), http.StatusOK},
		{"\uFEFF" + pingRequest + "\r\n", "X: y", http.StatusOK},
	} {
		if status, body := postJSON(t, url, testCase.body, testCase.header); status != testCase.status {
			t.Errorf("%.20q with %s: got %d %s", testCase.body, testCase.header, status, body)
		}
	}
}

func TestGRPC_RejectsNonLoopbackAuthority(t *testing.T) {
	t.Parallel()
	server := newLocalFixture(t).startServer("serve", "exec")
	plaintext := grpc.WithTransportCredentials(insecure.NewCredentials())
	conn := must(grpc.NewClient(server.Address, plaintext, grpc.WithAuthority("example.com")))
	defer conn.Close()
	_, err := execv1.NewExecServiceClient(conn).Describe(t.Context(), &execv1.DescribeRequest{})
	if status.Code(err) != codes.PermissionDenied {
		t.Errorf("expected PermissionDenied, got %v", err)
	}
}

// Only root can start a server as another user. Without root, only the loopback package's tests cover the rejection.
func TestLoopbackListener_RejectsOtherUsers(t *testing.T) {
	t.Parallel()
	isServedByOwner := map[*syscall.Credential]bool{nil: true}
	if os.Getuid() == 0 {
		isServedByOwner[nobody] = false
	}
	for owner, expected := range isServedByOwner {
		front, exec, cloudShell := newLocalFixtureAsUser(t, owner).startServices()
		if status, body := postJSON(t, front.Address, pingRequest); (status == http.StatusOK) != expected {
			t.Errorf("owner %v: got %d %s", owner, status, body)
		}
		for _, backend := range []*harness.Process{exec, cloudShell} {
			// A gRPC server sends its SETTINGS frame without waiting for the client.
			conn := must(net.Dial("tcp", backend.Address))
			defer conn.Close()
			if _, err := conn.Read(make([]byte, 1)); (err == nil) != expected {
				t.Errorf("owner %v: got %v", owner, err)
			}
		}
	}
}

// initializeSession returns the Mcp-Session-Id of a new client.
func initializeSession(t *testing.T, url string) string {
	t.Helper()
	const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}`
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(initialize)))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "*/*")
	response, err := (&http.Client{Timeout: harness.Timeout}).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.Header.Get("Mcp-Session-Id")
}

// The TypeScript SDK cancels this way, and keeps the tool call's HTTP request open.
func TestCancelNotification_MatchesOnlyItsSession(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=sh,sleep")
	url := f.startServer("http").Address
	firstID := initializeSession(t, url)
	secondID := initializeSession(t, url)
	if firstID == "" || firstID == secondID {
		t.Fatalf("session ids are %q and %q, expected two distinct values", firstID, secondID)
	}
	// Every client has the same caller, User-Agent and request id.
	startCall := func(name, script, sessionID string) (sleepProcess, <-chan string) {
		command := f.newSleepProcess(name)
		response := make(chan string, 1)
		go func() {
			_, body := postJSON(t, url, `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"shell_execute",`+
				`"arguments":{"timeout":300,"command":["sh","-c","echo $$ >`+command.pidFile+`; `+script+`"]}}}`,
				"Mcp-Session-Id: "+sessionID)
			response <- body
		}()
		command.waitForStart(t)
		return command, response
	}
	cancelCall := func(sessionID string) {
		const notification = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}`
		postJSON(t, url, notification, "Mcp-Session-Id: "+sessionID)
	}

	const waitForFile = "until [ -e resume ]; do sleep 0.05; done; echo completed"
	_, sessionlessResponse := startCall("sessionless", waitForFile, "")
	cancelCall("")
	_, secondResponse := startCall("second", waitForFile, secondID)
	cancelCall(firstID)
	first, _ := startCall("first", "exec sleep 300", firstID)
	cancelCall(firstID)
	waitUntil(t, "the command is killed", first.isReaped)

	f.writeFile("resume", "")
	assertContains(t, <-sessionlessResponse, `"stdout":"completed\n"`)
	assertContains(t, <-secondResponse, `"stdout":"completed\n"`)
}

func TestFront_ReconnectsAfterBackendCrashWithoutRerunning(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=sh,sleep,echo")
	exec := must(f.StartServer("serve", "exec"))
	defer exec.Stop() //nolint:errcheck // It is killed.
	client := harness.NewHTTPClient(f.setEnv("AZSHELTER_EXEC_ADDRESS="+exec.Address).startServer("serve", "front").Address)
	runCommand := func(command ...string) harness.Result {
		return must(client.Call(t.Context(), "shell_execute", harness.Args{"command": command}))
	}

	command := f.newSleepProcess("once")

	results := make(chan harness.Result, 1)
	go func() { results <- runCommand("sh", "-c", "echo run >>runs; "+command.script()) }()
	command.waitForStart(t)
	f.requireNoError(exec.Kill())
	assertError(t, <-results, "may have run")
	waitUntil(t, "the front detects the outage", func() bool {
		return strings.Contains(runCommand("echo").Text(), "did not run")
	})

	f.setEnv("AZSHELTER_LISTEN="+exec.Address).startServer("serve", "exec")
	waitUntil(t, "the front reconnects", func() bool { return runCommand("echo").Exit() == 0 })
	if executionLog := string(must(os.ReadFile(f.workspace + "/runs"))); executionLog != "run\n" {
		t.Errorf("the command ran more than once: %q", executionLog)
	}
}
