//go:build linux

package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/internal/pki"
	"github.com/azshelter/azshelter/internal/rpcerror"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/test/emulator"
	"github.com/azshelter/azshelter/test/harness"
	"github.com/azshelter/azshelter/test/issuer"
)

const echoProfiles = ` [{name: all, match: {subjects: ["key:*", "idp:*"]}, commands: [echo]}]`

// sendRequest POSTs a ping if url is the MCP endpoint, and sends a GET request otherwise.
func (f *multiCallerFixture) sendRequest(url, token string, headers ...string) (status int, challenge, body string) {
	request := must(http.NewRequestWithContext(newTimeoutContext(f.T), http.MethodGet, url, nil))
	if !strings.Contains(url, ".well-known") && strings.HasSuffix(url, "/mcp") {
		request = must(http.NewRequestWithContext(newTimeoutContext(f.T), http.MethodPost, url, strings.NewReader(pingRequest)))
	}
	for _, header := range append(headers, "Authorization: Bearer "+token, "Content-Type: application/json", "Accept: */*") {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response := must(f.newTransport().RoundTrip(request))
	defer response.Body.Close()
	return response.StatusCode, response.Header.Get("WWW-Authenticate"), string(must(io.ReadAll(response.Body)))
}

func TestAuthentication_ChallengePointsToIssuer(t *testing.T) {
	t.Parallel()
	f := newMultiCallerFixture(newLocalFixture(t)).startWithProfiles(echoProfiles)
	metadataURL := strings.Replace(f.front.Address, "/mcp", "/.well-known/oauth-protected-resource/mcp", 1)
	status, challenge, _ := f.sendRequest(f.front.Address, "")
	expected := fmt.Sprintf(`Bearer resource_metadata=%q, scope="commands"`, metadataURL)
	if status != http.StatusUnauthorized || challenge != expected {
		t.Errorf("got %d, %s", status, challenge)
	}
	_, _, body := f.sendRequest(metadataURL, "")
	assertContains(t, body, fmt.Sprintf(`"resource":%q`, f.front.Address),
		fmt.Sprintf(`"authorization_servers":[%q]`, f.issuer.URL))

	_, challenge, _ = f.sendRequest(f.front.Address, f.issuer.Token("x", issuer.Claims{"exp": time.Now().Unix() - 100}))
	assertContains(t, challenge, `error="invalid_token"`, "expired")
	f.waitForAuditRecord(f.front, func(r audit.Record) bool {
		return r.Outcome == audit.Rejected && r.Reason == "unauthenticated"
	})

	f.issuer.IsUnavailable.Store(true)
	for token, expected := range map[string]int{
		f.issuer.Token("x", nil): http.StatusServiceUnavailable,
		"key-a":                  http.StatusOK,
		"key-c":                  http.StatusUnauthorized,
	} {
		if status, _, body := f.sendRequest(f.front.Address, token); status != expected {
			t.Errorf("expected %d, got %d: %s", expected, status, body)
		}
	}
	status, _, _ = f.sendRequest(f.front.Address, "key-a", "Origin: https://example.com")
	if status != http.StatusForbidden {
		t.Errorf("a cross-origin request got status %d, expected 403", status)
	}
}

func TestTLS_ReloadsCertificate(t *testing.T) {
	t.Parallel()
	f := newMultiCallerFixture(newLocalFixture(t)).startWithProfiles(echoProfiles)
	f.renewCertificate()
	for _, server := range []*harness.Process{f.front, f.exec, f.cloudShell} {
		waitUntil(t, "the new certificate is served", func() bool {
			dialer := tls.Dialer{Config: must(pki.LoadClientTLSConfig(f.caFile))}
			dialer.Config.NextProtos = []string{"h2"}
			address := strings.TrimSuffix(strings.TrimPrefix(server.Address, "https://"), "/mcp")
			conn, err := dialer.DialContext(newTimeoutContext(t), "tcp", address)
			return err == nil && conn.Close() == nil
		})
	}
	assertOutput(t, f.newCaller("key-a").runCommand(t, "echo", "hi"), "hi\n", 0)
}

func TestStartup_RejectsUnsafeAuthenticationConfig(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t)
	newMultiCallerFixture(f).setProfiles(echoProfiles)
	f.assertStartupFails("ALLOW_COMMANDS=ls", "move those into a profile")
	f.assertStartupFails("AZSHELTER_POLICY=", "is empty")
	f.assertStartupFails("AZSHELTER_POLICY="+f.writeFile("policy.yaml", "profiles: []"), "commands could rewrite")
	f.assertStartupFails("AZSHELTER_AUDIT_LOG="+f.workspace+"/audit.log", "commands could rewrite")
	output, _ := f.Command("stdio").CombinedOutput()
	assertContains(t, string(output), "subjects: [local]")
	f.setEnv("AZSHELTER_TLS_CERT=", "AZSHELTER_TLS_KEY=").assertStartupFails("AZSHELTER_LISTEN=:0", "in plain text")
}

func TestAuthentication_RequiresSandbox(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "AZSHELTER_LANDLOCK_ABI=0", "AZSHELTER_SANDBOX=optional")
	_, err := newMultiCallerFixture(f).startWithProfiles(echoProfiles).newCaller("key-a").runOverGRPC("echo")
	assertStatus(t, err, codes.FailedPrecondition, execv1.ErrorReason_ERROR_REASON_SANDBOX_UNAVAILABLE, rpcerror.NotExecuted)
}

func TestBackend_RejectsAuthenticatedCallerUnderLocalPolicy(t *testing.T) {
	t.Parallel()
	f := newMultiCallerFixture(newLocalFixture(t))
	f.setProfiles(echoProfiles)
	const localPolicy = "profiles: [{name: me, match: {subjects: [local]}, commands: [echo]}]"
	policyFile := f.writeFile(f.outsideDir+"/local.yaml", localPolicy)
	f.exec = must(f.WithEnv("AZSHELTER_POLICY="+policyFile).StartServer("serve", "exec"))
	f.stopOnCleanup(f.exec)
	f.front = f.setEnv("AZSHELTER_EXEC_ADDRESS="+f.exec.Address).startServer("serve", "front")
	assertError(t, f.newCaller("key-a").runCommand(t, "echo"), "has authentication disabled")
}

func TestFront_LimitsInFlightRequestsPerCaller(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t)
	newMultiCallerFixture(f).setProfiles(echoProfiles)
	url := f.setEnv("AZSHELTER_TLS_CERT=", "AZSHELTER_TLS_KEY=").startServer("http").Address
	_, body := postJSON(t, url, "["+strings.Repeat(pingRequest+",", 100)+pingRequest+"]", "Authorization: Bearer key-a")
	assertContains(t, body, "at most 100 messages")

	for range 2 {
		incompleteBody, writer := io.Pipe()
		defer writer.Close()
		request := must(http.NewRequestWithContext(newTimeoutContext(t), http.MethodPost, url, incompleteBody))
		request.Header.Set("Authorization", "Bearer key-a")
		go http.DefaultClient.Do(request) //nolint:errcheck // It ends with the test.
		must(writer.Write(make([]byte, 16<<20-96<<10)))
	}
	waitUntil(t, "the caller gets status 429", func() bool {
		status, _ := postJSON(t, url, pingRequest, "Authorization: Bearer key-a")
		return status == http.StatusTooManyRequests
	})
	status, body := postJSON(t, url, pingRequest, "Authorization: Bearer key-b", "Accept: application/json")
	if status != http.StatusOK {
		t.Errorf("another caller got %d: %s", status, body)
	}
}

func TestRunCommand_AuthenticatesWithTokenFile(t *testing.T) {
	t.Parallel()
	f := newMultiCallerFixture(newLocalFixture(t)).startWithProfiles(echoProfiles)
	runPrefix := fmt.Sprintf("unset AZSHELTER_TLS_CA; azshelter run --address %s --tls-ca %s", f.exec.Address, f.caFile)
	tokenFile := f.writeFile(f.home+"/key", "\uFEFFkey-a\r\n")
	assertContains(t, f.runScript(runPrefix+" --token-file "+tokenFile+" -- echo hi"), "hi\n")
	assertContains(t, f.runScript(runPrefix+" -- echo hi || true"), "no bearer token")
}

// startWithEntra starts the services with the emulator as an issuer, and gives its user full Azure access.
func startWithEntra(t *testing.T, options emulator.Options, env ...string) (*multiCallerFixture, *emulator.Azure) {
	f := newLocalFixture(t, env...)
	azure := f.startAzureWithOptions(options)
	services := newMultiCallerFixture(f)
	services.extraIssuers = fmt.Sprintf("{name: entra, url: %q, audience: %s}, ", azure.Issuer(), emulator.AppClientID)
	const profiles = ` [{name: all, match: {subjects: ["entra:*", "key:a"]}, azure: full, commands: [echo, cat, sleep]}]`
	return services.startWithProfiles(profiles), azure
}

func TestConnect_AuthenticatesAndSuppliesAzureTokens(t *testing.T) {
	t.Parallel()
	f, azure := startWithEntra(t, emulator.Options{})
	bridge := must(f.Start("connect", f.front.Address))
	f.stopOnCleanup(bridge.Process)
	f.requireNoError(bridge.Initialize(t.Context()))
	client := mcpClient{bridge}
	largeInput := strings.Repeat("a \"line\" \\\n", 5000)
	result := client.callTool(t, "shell_execute", harness.Args{"command": strings.Fields("cat"), "stdin": largeInput})
	assertOutput(t, result, largeInput, 0)
	assertOutput(t, client.callTool(t, "azure_shell", harness.Args{"command": "echo cloud"}), "cloud\n", 0)
	f.waitForAuditRecord(f.cloudShell, func(r audit.Record) bool {
		return r.Caller == "entra:"+emulator.UserID && r.Outcome == audit.Completed && r.StdoutBytes == 6
	})

	var slowResult harness.Result
	params := harness.Args{
		"name":      "shell_execute",
		"arguments": harness.Args{"command": strings.Fields("sleep 1.5")},
		"_meta":     harness.Args{"progressToken": "p"},
	}
	f.requireNoError(bridge.Request(t.Context(), "tools/call", params, &slowResult))
	var progress struct{ Method string }
	if len(bridge.UnmatchedLines) == 0 || json.Unmarshal(<-bridge.UnmatchedLines, &progress) != nil ||
		progress.Method != "notifications/progress" {
		t.Error("no progress notification was received")
	}

	// The service has its own Azure credential here, which must not be used as a fallback for any caller.
	assertError(t, f.newCaller(azure.IssueAppToken()).callTool(t, "azure_shell", harness.Args{"command": "true"}), "did not run")
	validToken := azure.Token("https://management.core.windows.net/")
	forgedToken := validToken[:strings.LastIndex(validToken, ".")] + ".AAAA"
	forgingCaller := f.newCaller(azure.IssueAppToken(), "Azure-Token: "+forgedToken)
	assertError(t, forgingCaller.callTool(t, "azure_shell", harness.Args{"command": "true"}), "did not run")
	armToken := azure.Token("https://management.core.windows.net/")
	keyCaller := f.newCaller("key-a", "Azure-Token: "+armToken)
	assertError(t, keyCaller.callTool(t, "azure_shell", harness.Args{"command": "true"}), "did not run")
	for _, server := range []*harness.Process{f.front, f.exec, f.cloudShell, bridge.Process} {
		if strings.Contains(server.Log(), "eyJ") {
			t.Errorf("a token is in a log:\n%s", server.Log())
		}
	}
	output, _ := f.Command("connect", "http://example.com/mcp").CombinedOutput()
	assertContains(t, string(output), "must be an https address")
}
