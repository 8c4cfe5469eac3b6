//go:build linux

package emulator_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/azshelter/azshelter/test/emulator"
)

func TestBearerToken_IsValidated(t *testing.T) {
	c := startClient(t, emulator.Options{})
	getSettingsWith := func(authorization string) apiResponse {
		return c.sendRequest("GET", c.arm+settingsPath, "", "Authorization", authorization)
	}
	getSettingsWith(c.bearer).assertStatus(401, "AuthenticationFailed")
	getSettingsWith("Bearer "+startClient(t, emulator.Options{}).bearer).assertStatus(401, "InvalidAuthenticationToken")
	getSettingsWith("Bearer "+c.getToken(graphAudience)).assertStatus(401, "InvalidAuthenticationTokenAudience")
	getSettingsWith("Bearer "+c.getToken("https://management.azure.com")).assertStatus(200, "")
	c.ExpireTokens()
	getSettingsWith("Bearer "+c.bearer).assertStatus(401, "ExpiredAuthenticationToken")
	getSettingsWith("Bearer "+c.getToken(armAudience)).assertStatus(200, "")
}

func TestTokenLifetime_ExpiresTokens(t *testing.T) {
	c := startClient(t, emulator.Options{TokenLifetime: time.Millisecond})
	waitUntil(t, "the token expires", func() bool {
		return c.putConsole().Error.Code == "ExpiredAuthenticationToken"
	})
}

func TestStrictConsoleAudience_RejectsARMHostAudience(t *testing.T) {
	c := startClient(t, emulator.Options{StrictConsoleAudience: true})
	console := c.openTerminal().console
	c.bearer = c.getToken("https://management.azure.com/")
	c.putConsole().assertStatus(200, "")
	c.sendRequest("POST", console+terminalsPath, "{}").assertStatus(401, "InvalidAuthenticationTokenAudience")
}

func (c *client) buildIdentityOptions() azcore.ClientOptions {
	c.t.Setenv("AZURE_REGIONAL_AUTHORITY_NAME", "") // region detection would bypass the transport
	return azcore.ClientOptions{Transport: c.http, Cloud: cloud.AzurePublic, Retry: policy.RetryOptions{MaxRetries: -1}}
}

func (c *client) authenticate(credential azcore.TokenCredential) error {
	ctx, cancel := context.WithTimeout(c.t.Context(), testTimeout)
	defer cancel()
	token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{armAudience + "/.default"}})
	if err == nil && token.ExpiresOn.Before(time.Now()) {
		c.t.Fatalf("the token expired at %v", token.ExpiresOn)
	}
	c.bearer = token.Token
	return err
}

func (c *client) newServicePrincipal(secret string) azcore.TokenCredential {
	credential, err := azidentity.NewClientSecretCredential(emulator.TenantID, emulator.AppClientID, secret,
		&azidentity.ClientSecretCredentialOptions{ClientOptions: c.buildIdentityOptions()})
	assertNoError(c.t, err)
	return credential
}

func TestCloudShell_RejectsOtherApplications(t *testing.T) {
	c := startClient(t, emulator.Options{})
	console := c.provisionConsole()
	assertion := filepath.Join(t.TempDir(), "token")
	assertNoError(t, os.WriteFile(assertion, []byte("projected"), 0o600))
	workload, err := azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
		ClientOptions: c.buildIdentityOptions(),
		TenantID:      emulator.TenantID,
		ClientID:      emulator.AppClientID,
		TokenFilePath: assertion,
	})
	assertNoError(t, err)
	onBehalfOf, err := azidentity.NewOnBehalfOfCredentialWithSecret(emulator.TenantID, emulator.AppClientID,
		c.getToken(emulator.AppClientID), emulator.AppSecret,
		&azidentity.OnBehalfOfCredentialOptions{ClientOptions: c.buildIdentityOptions()})
	assertNoError(t, err)

	for _, credential := range []azcore.TokenCredential{workload, onBehalfOf, c.newServicePrincipal(emulator.AppSecret)} {
		assertNoError(t, c.authenticate(credential))
		c.sendRequest("GET", c.arm+"/subscriptions?api-version=2022-12-01", "").assertStatus(200, "")
		c.sendRequest("GET", c.arm+settingsPath, "").assertStatus(403, "ClientNotAllowed")
		c.sendRequest("POST", console+terminalsPath, "{}").assertStatus(403, "ClientNotAllowed")
	}
}

func TestAllowAnyClient_AcceptsServicePrincipal(t *testing.T) {
	c := startClient(t, emulator.Options{AllowAnyClient: true})
	if c.authenticate(c.newServicePrincipal("wrong")) == nil {
		t.Fatal("a token was issued for a wrong client secret")
	}
	assertNoError(t, c.authenticate(c.newServicePrincipal(emulator.AppSecret)))
	c.openTerminal()
}
