//go:build linux

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/test/harness"
)

var (
	azureTools = []string{"azure_cli", "azure_shell", "azure_shell_reconnect", "azure_job_output", "azure_job_cancel"}
	allTools   = append([]string{"shell_execute"}, azureTools...)
)

type toolList struct {
	Tools []struct{ Name, Description string }
}

func (l toolList) names() (names []string) {
	for _, tool := range l.Tools {
		names = append(names, tool.Name)
	}
	return names
}

func (c mcpClient) listTools(t *testing.T) (list toolList) {
	t.Helper()
	if err := c.Request(t.Context(), "tools/list", nil, &list); err != nil {
		t.Fatal(err)
	}
	return list
}

func TestToolList_DependsOnEnvironment(t *testing.T) {
	for _, testCase := range []struct {
		env            string
		tools          []string
		expectedReason string
	}{
		{"", azureTools, "on, since no whitelist is set"},
		{"ALLOW_COMMANDS=ls", allTools[:1], "off, since a whitelist is set"},
		{"ALLOWED_COMMANDS=ls", allTools[:1], "the whitelist has ls"},
		{"ALLOW_PATTERNS=l.", allTools[:1], "the whitelist has l."},
		{"ALLOW_COMMANDS=", nil, "No commands are allowed"},
		{"ALLOW_COMMANDS=ls AZSHELTER_AZURE=full", allTools, "AZSHELTER_AZURE is full"},
		{"AZSHELTER_AZURE=none", nil, "AZSHELTER_AZURE is none"},
	} {
		t.Run(testCase.env, func(t *testing.T) {
			t.Parallel()
			client := newLocalFixture(t, strings.Fields(testCase.env)...).startStdio()
			if names := client.listTools(t).names(); !slices.Equal(names, testCase.tools) {
				t.Errorf("unexpected tool list: %v", names)
			}
			waitUntil(t, "the first line is logged", func() bool { return strings.Contains(client.Log(), "\n") })
			firstLine, _, _ := strings.Cut(client.Log(), "\n")
			assertContains(t, firstLine, "shell_execute=", "azure=", testCase.expectedReason)
			if !slices.Contains(testCase.tools, "shell_execute") {
				assertError(t, client.runCommand(t, "ls"), "No commands are allowed. Please set ALLOW_COMMANDS environment variable.")
			}
			if !slices.Contains(testCase.tools, "azure_cli") {
				assertError(t, client.callTool(t, "azure_cli", harness.Args{"command": "version"}), "AZSHELTER_AZURE", "did not run")
			}
		})
	}
}

func TestEnv_TrimsWhitespaceAndBOM(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t,
		"ALLOW_COMMANDS=\uFEFF echo , cat,,\r\n\r\npwd\r", "ALLOWED_COMMANDS=true,echo", "ALLOW_PATTERNS= s(eq|ort) \r",
		"AZSHELTER_WORKSPACE= ~/with space/ :\r", "AZSHELTER_SANDBOX=required\r",
		"AZSHELTER_MAX_CALLS=", "AZSHELTER_WORKSPAC=typo",
		"MCP_SHELL_MAX_TIMEOUT_SECONDS= 7\r", "MCP_SHELL_DEFAULT_TIMEOUT_SECONDS=soon", "MCP_SHELL_OUTPUT_LIMIT_BYTES=0")
	f.writeFile(f.home+"/with space/file", "")
	client := f.startStdio()
	description := client.listTools(t).Tools[0].Description
	assertContains(t, description, "Allowed commands: cat, echo, pwd, true",
		"7 seconds by default and 7 at most", "131072 bytes")
	assertOutput(t, client.runLine(t, "pwd ; seq 2 | sort -r"), f.home+"/with space\n2\n1\n", 0)
	assertError(t, client.runCommand(t, "sortx"), "Command not allowed: sortx")
	assertError(t, client.runCommand(t, "seq 2"), "Unsafe command name: seq 2")
	waitForLog(t, client.Process, "AZSHELTER_WORKSPAC is not a setting")
	waitForLog(t, client.Process, "MCP_SHELL_DEFAULT_TIMEOUT_SECONDS=soon")
}

func TestStartup_RejectsInvalidEnv(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=ls")
	for envEntry, expectedError := range map[string]string{
		"ALLOW_COMMANDS=ls cat":         `"ls cat": give bare program names, separated by commas`,
		`ALLOW_COMMANDS="ls,cat"`:       "give bare program names",
		"ALLOW_PATTERNS=(?!rm).*":       "ALLOW_PATTERNS",
		"AZSHELTER_BUILD_COMMANDS=make": "which ALLOW_COMMANDS does not list",
		"AZSHELTER_WORKSPACE=/no/such":  `AZSHELTER_WORKSPACE names "/no/such"`,
		"AZSHELTER_AZURE=off":           "must be none, read or full",
		"AZSHELTER_POLICY=policy.yaml":  "move those into a profile",
		"AZSHELTER_SANDBOX=off":         "required",
		"AZSHELTER_MAX_CALLS=0":         "must be an integer from 1",
		"AZSHELTER_LISTEN=0.0.0.0:0":    "only loopback is safe",
		"AZSHELTER_LISTEN=:0":           "only loopback is safe",
	} {
		f.assertStartupFails(envEntry, expectedError)
	}
}

func (f *localFixture) assertStartupFails(envEntry, expectedError string) {
	f.Helper()
	server, err := f.WithEnv(envEntry).StartServer("http")
	if err == nil {
		f.stopOnCleanup(server)
		f.Errorf("the server started with %s, expected an error", envEntry)
		return
	}
	assertContains(f.T, err.Error(), expectedError)
}

func TestDoctor_ReportsChecksAndClientConfiguration(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=git,zcat", "AZSHELTER_WORKSPACE=.")
	f.startAzure()
	output, err := f.Command("doctor", "--max-calls=3").Output()
	if err != nil || strings.Contains(string(output), "FAIL") {
		t.Fatalf("%v\n%s", err, output)
	}
	assertContains(t, string(output), "ok    sandbox: Landlock ABI", "git-core", "gzip")
	var configuration struct {
		McpServers map[string]struct{ Env map[string]string }
	}
	f.requireNoError(json.Unmarshal(output[strings.Index(string(output), "\n{\n"):], &configuration))
	env := configuration.McpServers["azshelter"].Env
	if env["ALLOW_COMMANDS"] != "git,zcat" || env["AZSHELTER_WORKSPACE"] != f.workspace ||
		env["AZSHELTER_MAX_CALLS"] != "3" {
		t.Errorf("the configuration sets %v", env)
	}

	output, err = newLocalFixture(t, "ALLOW_COMMANDS=not-installed", "AZSHELTER_AZURE=full").Command("doctor").Output()
	if err == nil {
		t.Error("doctor reported success")
	}
	assertContains(t, string(output), "FAIL  not-installed", "az login")
	if output, err := newLocalFixture(t, "ALLOW_COMMANDS=ls").Command("doctor").Output(); err != nil {
		t.Errorf("doctor failed with Azure disabled: %v\n%s", err, output)
	}
}
