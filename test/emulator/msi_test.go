//go:build linux

package emulator_test

import (
	"testing"
	"time"

	"github.com/azshelter/azshelter/test/emulator"
)

const printToken = "az account get-access-token --query accessToken -o tsv --resource "

func (c *client) pushToken(console, token string) apiResponse {
	c.t.Helper()
	return c.sendRequest("POST", console+"/accessToken", `{"token":"`+token+`"}`)
}

func TestMSI_RequestsTokenOnControlSocketOnCacheMiss(t *testing.T) {
	c := startClient(t, emulator.Options{TokenTimeout: testTimeout})
	s := c.openTerminal()
	control := c.connect(s.url + "/control")

	s.startCommand("az ad signed-in-user show")
	assertEqual(t, control.readMessage(), `{"audience":"token","tokenAudience":"`+graphAudience+`"}`)
	graph := c.getToken(graphAudience)
	c.pushToken(s.console, "Bearer "+graph).assertStatus(200, "")
	assertContains(t, s.readResult(), emulator.UserName)
	assertEqual(t, c.openTerminal().runCommand(printToken+graphAudience), graph)

	c.ExpireTokens()
	s.startCommand("az group list")
	assertContains(t, control.readMessage(), armAudience)
	c.bearer = c.getToken(armAudience)
	c.pushToken(s.console, c.bearer).assertStatus(200, "")
	assertContains(t, s.readResult(), "rg-production")

	c.SendControl(map[string]string{"audience": "url", "url": "https://example.com/"})
	assertContains(t, control.readMessage(), `"audience":"url"`)
	s.send("exit\n")
	assertEqual(t, control.readCloseCode(), 1000)
}

func TestMSI_ReportsTimeoutAndUnsupportedAudience(t *testing.T) {
	c := startClient(t, emulator.Options{
		TokenTimeout: time.Millisecond, NoTokenSeeding: true, NoControlSocket: true, ExtraAudiences: []string{"api://extra"},
	})
	s := c.openTerminal()
	c.assertUpgradeRejected(s.url+"/control", 404)
	assertEqual(t, s.runCommand("az group list; echo $?"),
		"ERROR: (invalid_request) Timeout waiting for token from portal. Audience: "+armAudience+"\n1")
	assertContains(t, s.runCommand(printToken+"api://extra"), "Timeout waiting")
	assertContains(t, s.runCommand(printToken+"api://other"), "AudienceNotSupported")
}

func TestPreloadedTokens_AreDiscardedWithContainer(t *testing.T) {
	c := startClient(t, emulator.Options{TokenTimeout: time.Millisecond})
	graph := c.getToken(graphAudience)
	c.sendRequest("POST", c.provisionConsole()+terminalsPath, `{"tokens":["`+graph+`"]}`).assertStatus(200, "")
	assertEqual(t, c.openTerminal().runCommand(printToken+graphAudience), graph)
	c.ReplaceContainer()
	assertContains(t, c.openTerminal().runCommand(printToken+graphAudience), "Timeout waiting")
}

func TestPushedToken_MustHaveConfiguredFormat(t *testing.T) {
	bare := startClient(t, emulator.Options{BareTokensOnly: true})
	bare.pushToken(bare.provisionConsole(), bare.bearer).assertStatus(200, "")
	bare.pushToken(bare.provisionConsole(), "Bearer "+bare.bearer).assertStatus(400, "InvalidToken")
	bare.pushToken(bare.provisionConsole(), "nonsense").assertStatus(400, "InvalidToken")

	prefixed := startClient(t, emulator.Options{BearerTokensOnly: true})
	prefixed.pushToken(prefixed.provisionConsole(), "Bearer "+prefixed.bearer).assertStatus(200, "")
	prefixed.pushToken(prefixed.provisionConsole(), prefixed.bearer).assertStatus(400, "InvalidToken")
}
