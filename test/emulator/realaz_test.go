//go:build linux && az

package emulator_test

import (
	"testing"
	"time"

	"github.com/azshelter/azshelter/test/emulator"
)

func TestRealAz_AuthenticatesOnClient(t *testing.T) {
	c := startClient(t, emulator.Options{RealAz: true})
	stdout, stderr, _ := c.runOnClient("az group list --query 'length(@)'") // a query that the fake az does not support
	if stdout != "2\n" {
		t.Fatalf("got %q, %s", stdout, stderr)
	}
	for range 2 {
		assertNoError(t, c.authenticateWithAz())
		c.provisionConsole()
		c.ExpireTokens()
	}
}

func TestRealAz_AuthenticatesInCloudShell(t *testing.T) {
	for name, test := range map[string]struct {
		government bool
		graph      string
	}{
		"AzureCloud":        {false, graphAudience},
		"AzureUSGovernment": {true, "https://graph.microsoft.us/"},
	} {
		t.Run(name, func(t *testing.T) {
			c := startClient(t, emulator.Options{RealAz: true, Government: test.government, TokenTimeout: testTimeout})
			s := c.openTerminal()
			assertNoError(t, s.SetReadDeadline(time.Now().Add(3*testTimeout)))
			assertContains(t, s.runCommand("az account show"), name, emulator.SubscriptionID, emulator.UserName)
			assertContains(t, s.runCommand("az group list -o table"), "Location", "rg-production")

			control := c.connect(s.url + "/control")
			s.startCommand("az ad signed-in-user show")
			assertContains(t, control.readMessage(), test.graph)
			c.pushToken(s.console, c.getToken(test.graph)).assertStatus(200, "")
			assertContains(t, s.readResult(), emulator.UserID)
		})
	}
}
