//go:build linux

package cloudshell_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	pb "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/test/emulator"
)

// assertAzAuthenticated runs az commands that need an ARM token and a Graph token.
func (f *fixture) assertAzAuthenticated() {
	f.t.Helper()
	f.assertStdout(`az group list --query '[].name' -o tsv; az ad signed-in-user show --query userPrincipalName -o tsv`,
		"rg-production\nrg-staging\n"+emulator.UserName+"\n")
}

func formatTokenCommand(audience string) string {
	return `az account get-access-token --resource ` + audience + ` --query tokenType -o tsv`
}

// recordingCredential records the requested scopes and the returned tokens.
type recordingCredential struct {
	azcore.TokenCredential
	mu             sync.Mutex
	scopes, tokens []string
}

// wrapCredential is a fixtureOption.
func (c *recordingCredential) wrapCredential(f *fixture) {
	c.TokenCredential = f.config.Credential
	f.config.Credential = c
}

func (c *recordingCredential) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := c.TokenCredential.GetToken(ctx, options)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.scopes = append(c.scopes, options.Scopes...)
	c.tokens = append(c.tokens, token.Token)
	return token, err
}

func (c *recordingCredential) getScopes() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.scopes)
}

func TestTokenAudiences_DefaultIncludesKeyVaultAndStorage(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	for _, audience := range []string{"https://vault.azure.net", "https://storage.azure.com", "https://management.azure.com/"} {
		f.assertStdout(formatTokenCommand(audience), "Bearer\n")
	}
}

func TestTokenAudiences_IgnoresUnlistedAudience(t *testing.T) {
	var credential recordingCredential
	options := emulator.Options{TokenTimeout: 2 * time.Second, ExtraAudiences: []string{"api://ours"}}
	f := newFixture(t, options, credential.wrapCredential, func(f *fixture) { f.config.TokenAudiences = []string{"api://ours"} })
	f.assertStdout(`:`, "")
	f.azure.SendControl(map[string]string{"audience": "url", "tokenAudience": "api://ours", "url": "https://example.com"})
	result := f.runCommand(formatTokenCommand("https://vault.azure.net"))
	f.assertContains(string(result.GetStderr()), "Timeout waiting for token")
	f.assertStdout(formatTokenCommand("api://ours"), "Bearer\n")

	expected := []string{"https://management.core.windows.net//.default", "api://ours/.default"}
	if got := credential.getScopes(); !slices.Equal(got, expected) {
		t.Errorf("got token requests for %q, expected %q", got, expected)
	}
}

func TestCredential_IsRequestedLazilyAndCached(t *testing.T) {
	var credential recordingCredential
	f := newFixture(t, emulator.Options{}, credential.wrapCredential, withShortMaintenanceInterval)
	_, err := f.Describe(f.newContext(), &pb.DescribeRequest{})
	if err != nil || len(credential.getScopes())+len(f.azure.Requests()) > 0 {
		t.Fatalf("Describe returned %v, with token requests %v and Azure requests %v",
			err, credential.getScopes(), f.azure.Requests())
	}
	for range 3 {
		f.assertStdout(`sleep 0.1; az group list >/dev/null`, "")
		f.azure.DropSockets()
	}
	if scopes := credential.getScopes(); len(scopes) != 1 {
		t.Errorf("got token requests for %q, expected one", scopes)
	}
}

func TestTokenRefresh_WorksWithoutControlSocket(t *testing.T) {
	options := emulator.Options{NoControlSocket: true, NoTokenSeeding: true, TokenLifetime: 3 * time.Second}
	f := newFixture(t, options, withShortMaintenanceInterval)
	f.assertStdout(`az group list >/dev/null; sleep 3.5; az group list >/dev/null`, "")
}

func TestSecrets_AreAbsentFromLogsErrorsAndResults(t *testing.T) {
	var (
		credential recordingCredential
		log        bytes.Buffer
	)
	f := newFixture(t, emulator.Options{BareTokensOnly: true, RejectedUpgrades: 1, DropCloseCode: 1008}, credential.wrapCredential,
		func(f *fixture) {
			f.config.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		})
	output := f.runDoctor(false)
	f.assertAzAuthenticated()
	output += fmt.Sprint(f.runCommand(`env; cat /proc/$PPID/cmdline "$TMPDIR"/*/{claims,work}/*`))
	f.azure.Fail(emulator.Failure{RequestCount: 6, PathSuffix: "/terminals", Status: http.StatusBadGateway})
	_, err := f.Reconnect(f.newContext(), &pb.ReconnectRequest{})
	f.Close()
	output += fmt.Sprint(err, log.String())

	secrets := credential.tokens
	for _, r := range f.azure.Requests() {
		if _, id, found := strings.Cut(strings.TrimSuffix(r.Path, "/control"), "/terminals/"); found {
			secrets = append(secrets, id)
		}
	}
	if err == nil || log.Len() == 0 || len(secrets) < 3 {
		t.Fatalf("nothing to search: error %v, %d bytes of log, %d secrets", err, log.Len(), len(secrets))
	}
	for _, secret := range secrets {
		if strings.Contains(output, secret) {
			t.Errorf("the secret %q was leaked", secret)
		}
	}
}
