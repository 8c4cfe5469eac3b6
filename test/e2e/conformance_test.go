//go:build linux && clients

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/test/harness"
)

// scenarios lists the applicable scenarios by protocol version. The others require the suite's own tools,
// prompts and resources.
var scenarios = map[string]string{
	"2025-11-25": "server-initialize ping logging-set-level tools-list resources-list prompts-list dns-rebinding-protection",
	"2026-07-28": "server-stateless tools-list resources-list prompts-list dns-rebinding-protection " +
		"caching http-header-validation server-sse-multiple-streams sep-2164-resource-not-found",
}

func TestClientConformance_PassesApplicableScenarios(t *testing.T) {
	suite := must(filepath.Abs("../clients/node_modules/.bin/conformance"))
	front, _, _ := newLocalFixture(t, "ALLOW_COMMANDS=echo").startServices()
	for protocol, names := range scenarios {
		for name := range strings.FieldsSeq(names) {
			t.Run(protocol+" "+name, func(t *testing.T) {
				t.Parallel()
				resultDir := t.TempDir()
				command := exec.CommandContext(newTimeoutContext(t), suite, "server",
					"--url", front.Address, "--spec-version", protocol, "--scenario", name, "-o", resultDir)
				output, _ := command.CombinedOutput()
				passedCount := 0
				for _, file := range must(filepath.Glob(resultDir + "/*/checks.json")) {
					report := json.RawMessage(must(os.ReadFile(file)))
					for _, check := range convertViaJSON[[]struct{ ID, Status, ErrorMessage string }](report) {
						if check.Status == "SUCCESS" {
							passedCount++
						} else if check.Status == "FAILURE" && !strings.Contains(check.ErrorMessage, "does not list the diagnostic tool") {
							t.Errorf("%s: %s", check.ID, check.ErrorMessage)
						}
					}
				}
				if passedCount == 0 {
					t.Errorf("no check passed:\n%s", output)
				}
			})
		}
	}
}

func TestClientTypeScript_AuthenticatesWithBearerToken(t *testing.T) {
	const profiles = ` [{name: all, match: {subjects: ["idp:*"]}, azure: full, commands: [echo]}]`
	f := newMultiCallerFixture(newLocalFixture(t)).startWithProfiles(profiles)
	runClient := func(token string, command ...string) (json.RawMessage, error) {
		args := append([]string{"../clients/bearer.mjs", f.front.Address, token}, command...)
		node := exec.CommandContext(newTimeoutContext(t), "node", args...)
		node.Env = append(node.Environ(), "NODE_EXTRA_CA_CERTS="+f.caFile)
		return node.CombinedOutput()
	}
	output, err := runClient(f.issuer.Token("x", nil), "echo", "hi")
	if err != nil || !slices.Equal(convertViaJSON[toolList](output).names(), allTools) {
		t.Fatalf("%v: %s", err, output)
	}
	assertOutput(t, convertViaJSON[harness.Result](output), "hi\n", 0)
	assertError(t, convertViaJSON[harness.Result](must(runClient(f.issuer.Token("x", nil), "rm"))), "Command not allowed")
	output, _ = runClient("wrong", "echo")
	assertContains(t, string(output), "401")
}
