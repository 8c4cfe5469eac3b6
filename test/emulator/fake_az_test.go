//go:build linux

package emulator_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/azshelter/azshelter/test/emulator"
)

// runOnClient runs a bash command line outside Cloud Shell, with the environment from Env.
func (c *client) runOnClient(line string) (stdout, stderr string, status int) {
	ctx, cancel := context.WithTimeout(c.t.Context(), testTimeout)
	defer cancel()
	var out, errOut strings.Builder
	cmd := exec.CommandContext(ctx, "bash", "-c", line)
	cmd.Env = append(os.Environ(), c.Env()...)
	cmd.Stdout = &out
	cmd.Stderr = &errOut
	_ = cmd.Run() // the exit code reports any failure
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

// authenticateWithAz replaces c.bearer with a token that azidentity gets from az.
func (c *client) authenticateWithAz() error {
	for _, variable := range c.Env() {
		name, value, _ := strings.Cut(variable, "=")
		c.t.Setenv(name, value)
	}
	credential, err := azidentity.NewAzureCLICredential(nil)
	assertNoError(c.t, err)
	return c.authenticate(credential)
}

func TestFakeAz_AuthenticatesAzureCLICredential(t *testing.T) {
	c := startClient(t, emulator.Options{})
	assertEqual(t, slices.Contains(c.Env(), "AZURE_TOKEN_CREDENTIALS=AzureCLICredential"), true)
	assertNoError(t, c.authenticateWithAz())
	c.putConsole().assertStatus(201, "")
}

func TestSignedOut_ReportsAzLogin(t *testing.T) {
	c := startClient(t, emulator.Options{SignedOut: true})
	for _, err := range []error{c.authenticate(c.Credential()), c.authenticateWithAz()} {
		if err == nil || !strings.Contains(err.Error(), "az login") {
			t.Errorf("got %v, expected advice to run az login", err)
		}
	}
}

func TestFakeAz_RunsSupportedCommands(t *testing.T) {
	c := startClient(t, emulator.Options{})
	for line, expected := range map[string]string{
		"az account show":                 emulator.SubscriptionID,
		"az account get-access-token":     `"tokenType": "Bearer"`,
		"az group list":                   "[\n  {\n",
		"az group list --query '[].name'": "[\n  \"rg-production\",\n  \"rg-staging\"\n]\n",
		"az ad signed-in-user show":       emulator.UserName,
		"az ad user list":                 emulator.UserID,
		"az version":                      "azure-cli",
	} {
		stdout, stderr, status := c.runOnClient(line)
		if status != 0 || !json.Valid([]byte(stdout)) || !strings.Contains(stdout, expected) {
			t.Errorf("%s: status %d, %s%s", line, status, stdout, stderr)
		}
	}
	for line, expected := range map[string]int{
		"az frobnicate":                  2,
		"az group list --bogus":          2,
		"az version -o":                  2,
		"az group list --subscription x": 1,
	} {
		stdout, stderr, status := c.runOnClient(line)
		if status != expected || stdout != "" || !strings.HasPrefix(stderr, "ERROR: ") {
			t.Errorf("%s: status %d, %s%s", line, status, stdout, stderr)
		}
	}
}

func TestFakeAz_UsesMSIEndpointInCloudShell(t *testing.T) {
	c := startClient(t, emulator.Options{AzStartDelay: time.Millisecond})
	s := c.openTerminal()
	assertEqual(t, s.runCommand("az account get-access-token --query accessToken -o tsv"), c.bearer)
	assertEqual(t, s.runCommand("az group list --query '[].name' -o tsv"), "rg-production\nrg-staging")
	requests := c.Requests()
	assertEqual(t, requests[len(requests)-1], emulator.Request{
		User: emulator.UserID, Client: "04b07795-8ddb-461a-bbee-02f9e1bf7b46",
		Method: "GET", Host: "management.azure.com", Status: 200,
		Path: "/subscriptions/" + emulator.SubscriptionID + "/resourcegroups",
	})
}
