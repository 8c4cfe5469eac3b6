//go:build linux

package emulator_test

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/azshelter/azshelter/test/emulator"
)

const providerPath = "/subscriptions/" + emulator.SubscriptionID + "/providers/Microsoft.CloudShell"

func TestProxy_RejectsOtherHosts(t *testing.T) {
	c := startClient(t, emulator.Options{})
	for _, address := range []string{
		"https://other.invalid/", "https://management.azure.com:8443/", "http://management.azure.com/",
	} {
		response, err := c.http.Get(address)
		if _, isRejected := errors.AsType[*url.Error](err); !isRejected {
			assertNoError(t, response.Body.Close())
			assertEqual(t, response.StatusCode, 403)
		}
	}
	expected := []emulator.Request{
		{Method: "CONNECT", Host: "other.invalid", Status: 403},
		{Method: "CONNECT", Host: "management.azure.com", Status: 403},
		{Method: "GET", Host: "management.azure.com", Path: "/", Status: 403},
	}
	if got := c.Requests(); !slices.Equal(got, expected) {
		t.Errorf("got %v, expected %v", got, expected)
	}
}

func TestARM_RejectsInvalidRequests(t *testing.T) {
	c := startClient(t, emulator.Options{})
	console := c.arm + consolePath
	unversioned, _, _ := strings.Cut(console, "?")
	c.sendRequest("PUT", unversioned, linuxConsole).assertStatus(400, "MissingApiVersionParameter")
	c.sendRequest("PUT", unversioned+"?api-version=2099-01-01", linuxConsole).assertStatus(400, "InvalidApiVersionParameter")
	c.sendRequest("PUT", console, linuxConsole, "Content-Type", "").assertStatus(415, "UnsupportedMediaType")
	c.sendRequest("PUT", console, "{}").assertStatus(400, "InvalidOsType")
	c.sendRequest("GET", console, "").assertStatus(404, "ConsoleNotFound")
	c.sendRequest("DELETE", console, "").assertStatus(204, "")
	created := c.putConsole().assertStatus(201, "")
	existing := c.putConsole().assertStatus(200, "")
	assertEqual(t, created.Properties.URI, existing.Properties.URI)
}

func TestUserSettings_AreRequiredBeforeConsole(t *testing.T) {
	c := startClient(t, emulator.Options{NotOnboarded: true})
	missing := c.sendRequest("GET", c.arm+settingsPath, "").assertStatus(404, "UserSettingsNotFound")
	c.putConsole().assertStatus(400, "UserSettingsNotFound")
	settings := `{"properties":{"preferredOsType":"linux","sessionType":"Ephemeral",` +
		`"userSubscription":"` + emulator.SubscriptionID + `",` +
		`"preferredLocation":"` + missing.header.Get("x-ms-console-required-location") + `"}}`
	invalidSettings := strings.Replace(settings, "westeurope", "atlantis", 1)
	c.sendRequest("PUT", c.arm+settingsPath, invalidSettings).assertStatus(400, "InvalidUserSettings")
	c.sendRequest("PUT", c.arm+settingsPath, settings).assertStatus(201, "")
	assertContains(t, c.sendRequest("GET", c.arm+settingsPath, "").assertStatus(200, "").body, "Ephemeral")
	c.putConsole().assertStatus(201, "")
}

func TestUserSettings_IsolatedHasNoTopLevelStorageProfile(t *testing.T) {
	c := startClient(t, emulator.Options{Isolated: true, Mounted: true, NoPreferredShell: true})
	body := c.sendRequest("GET", c.arm+settingsPath, "").assertStatus(200, "").body
	assertContains(t, body, `"Isolated"`, "relayNamespaceResourceId", "fileShareName")
	assertEqual(t, strings.Contains(body, `"storageProfile"`) || strings.Contains(body, "preferredShellType"), false)
}

func TestProviderNotRegistered_WarnsOrRejectsConsole(t *testing.T) {
	s := startClient(t, emulator.Options{ProviderNotRegistered: true}).openTerminal()
	assertContains(t, s.readUntil("]$ "), "not registered")

	c := startClient(t, emulator.Options{ProviderNotRegistered: true, ProviderRequired: true})
	c.putConsole().assertStatus(409, "MissingSubscriptionRegistration")
	assertContains(t, c.sendRequest("GET", c.arm+providerPath+"?api-version=2022-12-01", "").body, "NotRegistered")
	c.sendRequest("POST", c.arm+providerPath+"/register?api-version=2022-12-01", "").assertStatus(200, "")
	c.putConsole().assertStatus(201, "")
}

func TestPutConsole_ResponseDependsOnOptions(t *testing.T) {
	for name, test := range map[string]struct {
		options     emulator.Options
		status      int
		code, state string
	}{
		"over quota": {emulator.Options{TenantOverQuota: true}, 429, "TenantActiveUserQuotaReached", ""},
		"over quota, as 400": {
			emulator.Options{TenantOverQuota: true, OverQuotaStatus: 400}, 400, "TenantActiveUserQuotaReached", "",
		},
		"az rejected":      {emulator.Options{RejectAzureCLI: true, ClientNotAllowedStatus: 401}, 401, "ClientNotAllowed", ""},
		"OS type conflict": {emulator.Options{OSTypeConflict: true}, 409, "DeploymentOsTypeConflict", ""},
		"no settings":      {emulator.Options{NotOnboarded: true, SettingsOptional: true}, 201, "", "Succeeded"},
		"slow":             {emulator.Options{ProvisioningTime: time.Hour}, 201, "", "Pending"},
		"failed":           {emulator.Options{ProvisioningFails: true}, 201, "", "Failed"},
	} {
		t.Run(name, func(t *testing.T) {
			response := startClient(t, test.options).putConsole().assertStatus(test.status, test.code)
			assertEqual(t, response.Properties.ProvisioningState, test.state)
		})
	}
}

func TestListenerDelay_AppliesAfterProvisioning(t *testing.T) {
	late := startClient(t, emulator.Options{ListenerDelay: time.Hour})
	late.sendRequest("POST", late.provisionConsole()+terminalsPath, "{}").assertStatus(404, "EndpointNotFound")

	c := startClient(t, emulator.Options{ProvisioningTime: 50 * time.Millisecond, ListenerDelay: 50 * time.Millisecond})
	c.putConsole()
	waitUntil(t, "the console is provisioned", func() bool {
		return c.sendRequest("GET", c.arm+consolePath, "").Properties.ProvisioningState == "Succeeded"
	})
	waitUntil(t, "the console is listening", func() bool {
		return c.sendRequest("POST", c.provisionConsole()+terminalsPath, "{}").status == 200
	})
}

func TestUserSettingsInvalid_EndsWhenConsoleIsDeleted(t *testing.T) {
	c := startClient(t, emulator.Options{UserSettingsInvalid: true})
	c.sendRequest("POST", c.provisionConsole()+terminalsPath, "{}").assertStatus(400, "UserSettingsInvalid")
	c.sendRequest("DELETE", c.arm+consolePath, "").assertStatus(200, "")
	c.openTerminal()
}

func TestConsoleURL_DependsOnOptions(t *testing.T) {
	for prefix, options := range map[string]emulator.Options{
		"https://ccon-prod-westeurope-aci-01.servicebus.windows.net/cc-":          {},
		"https://ccon-prod-westeurope-aci-01.servicebus.windows.net:443/cc-":      {ExplicitPort: true},
		"https://ccon-prod-usgovvirginia-aci-01.servicebus.usgovcloudapi.net/cc-": {Government: true},
		"https://example-relay.servicebus.windows.net/cc-":                        {Isolated: true},
		"https://gateway01.westeurope.console.azure.com/n/cc-":                    {Gateway: true},
	} {
		s := startClient(t, options).openTerminal()
		assertContains(t, s.console, prefix)
		assertEqual(t, s.runCommand("az account show --query id -o tsv"), emulator.SubscriptionID)
	}
}

func TestConsoleURL_CanPointToForeignHost(t *testing.T) {
	const foreign = "https://other.invalid/cc-1"
	assertEqual(t, startClient(t, emulator.Options{ForeignConsoleURI: foreign}).provisionConsole(), foreign)
	c := startClient(t, emulator.Options{ConsoleRedirect: foreign})
	response := c.sendRequest("POST", c.provisionConsole()+terminalsPath, "{}").assertStatus(307, "")
	assertEqual(t, response.header.Get("Location"), foreign)
}

func TestFail_InjectsQueuedFailures(t *testing.T) {
	c := startClient(t, emulator.Options{})
	c.Fail(emulator.Failure{RequestCount: 1, PathSuffix: "/terminals", Status: 504})
	c.Throttle(2, 1500*time.Millisecond)
	for range 2 {
		assertEqual(t, c.putConsole().assertStatus(429, "TooManyRequests").header.Get("Retry-After"), "2")
	}
	assertContains(t, c.sendRequest("POST", c.provisionConsole()+terminalsPath, "{}").assertStatus(504, "").body, "<html>")
	c.openTerminal()
}
