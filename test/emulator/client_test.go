//go:build linux

package emulator_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"go.uber.org/goleak"

	"github.com/azshelter/azshelter/test/emulator"
)

const (
	testTimeout = 60 * time.Second // applies to every wait

	armAudience   = "https://management.core.windows.net/"
	graphAudience = "https://graph.microsoft.com/"
	settingsPath  = "/providers/Microsoft.Portal/userSettings/cloudconsole?api-version=2023-02-01-preview"
	consolePath   = "/providers/Microsoft.Portal/consoles/default?api-version=2023-02-01-preview"
	terminalsPath = "/terminals?cols=200&rows=50&version=2019-01-01&shell=bash"
	linuxConsole  = `{"properties":{"osType":"linux"}}`
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// client is a minimal Cloud Shell client without retries.
type client struct {
	*emulator.Azure
	t      *testing.T
	http   *http.Client
	arm    string
	bearer string
}

func startClient(t *testing.T, options emulator.Options) *client {
	t.Helper()
	azure, err := emulator.Start(options)
	assertNoError(t, err)
	t.Cleanup(func() { assertNoError(t, azure.Close()) })
	c := &client{Azure: azure, t: t, arm: "https://management.azure.com", http: &http.Client{
		Transport:     azure.Transport(),
		Timeout:       testTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	switch {
	case options.SignedOut:
	case options.Government:
		c.arm = "https://management.usgovcloudapi.net"
		c.bearer = c.getToken("https://management.core.usgovcloudapi.net/")
	default:
		c.bearer = c.getToken(armAudience)
	}
	return c
}

func (c *client) getToken(audience string) string {
	c.t.Helper()
	options := policy.TokenRequestOptions{Scopes: []string{audience + "/.default"}}
	token, err := c.Credential().GetToken(c.t.Context(), options)
	assertNoError(c.t, err)
	return token.Token
}

type apiResponse struct {
	t      *testing.T
	status int
	header http.Header
	body   string

	Error                      struct{ Code string }
	Properties                 struct{ ProvisioningState, URI string }
	ID, SocketURI, IdleTimeout string
}

// sendRequest sends a JSON body with c.bearer as the token. headers are name and value pairs that override the defaults.
func (c *client) sendRequest(method, url, body string, headers ...string) apiResponse {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, url, strings.NewReader(body))
	assertNoError(c.t, err)
	request.Header.Set("Authorization", "Bearer "+c.bearer)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := c.http.Do(request)
	assertNoError(c.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	assertNoError(c.t, err)
	a := apiResponse{t: c.t, status: response.StatusCode, header: response.Header, body: string(data)}
	_ = json.Unmarshal(data, &a) // some bodies are not JSON
	return a
}

func (a apiResponse) assertStatus(status int, code string) apiResponse {
	a.t.Helper()
	if a.status != status || a.Error.Code != code {
		a.t.Fatalf("got %d %s, expected %d %s", a.status, a.body, status, code)
	}
	return a
}

func (c *client) putConsole() apiResponse {
	c.t.Helper()
	return c.sendRequest("PUT", c.arm+consolePath, linuxConsole)
}

// provisionConsole requests the console, asserts that it is ready, and returns its URL.
func (c *client) provisionConsole() string {
	c.t.Helper()
	a := c.putConsole()
	assertEqual(c.t, a.Properties.ProvisioningState, "Succeeded")
	return a.Properties.URI
}

func assertNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertEqual[T comparable](t *testing.T, got, expected T) {
	t.Helper()
	if got != expected {
		t.Fatalf("got %#v, expected %#v", got, expected)
	}
}

func assertContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("expected %q to contain %q", text, part)
		}
	}
}

func waitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", description)
		}
	}
}
