//go:build linux && clients

package e2e

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/test/harness"
)

// endpoints returns the Inspector's target arguments for each deployment mode.
var endpoints = map[string]func(*localFixture) []string{
	"stdio": func(f *localFixture) []string {
		target := []string{f.Binary, "stdio"}
		for _, variable := range f.Command().Env {
			if !strings.HasSuffix(variable, "=") {
				target = append(target, "-e", variable)
			}
		}
		return target
	},
	"http": func(f *localFixture) []string { return []string{f.startServer("http").Address, "--transport", "http"} },
	"three processes": func(f *localFixture) []string {
		front, _, _ := f.startServices()
		return []string{front.Address, "--transport", "http"}
	},
}

func TestClientInspector_CallsToolsInEveryDeployment(t *testing.T) {
	inspector := must(filepath.Abs("../clients/node_modules/.bin/mcp-inspector"))
	for name, endpoint := range endpoints {
		for _, era := range []string{"legacy", "modern"} {
			t.Run(name+" "+era, func(t *testing.T) {
				t.Parallel()
				f := newLocalFixture(t, "ALLOW_COMMANDS=git,head,ls")
				f.runScript("git init -q; for n in 1 2 3 4; do " +
					"git -c user.name=user -c user.email=user@example.com commit -q --allow-empty -m $n; done")
				f.startAzure()
				target := endpoint(f)
				runInspector := func(args ...string) json.RawMessage {
					inspectorArgs := slices.Concat([]string{"--cli"}, target, []string{"--protocol-era", era}, args)
					command := exec.CommandContext(newTimeoutContext(t), inspector, inspectorArgs...)
					command.Env = append(command.Environ(), "MCP_INSPECTOR_SECRET_STORE=memory", "HOME="+f.home)
					var stderr strings.Builder
					command.Stderr = &stderr
					output, err := command.Output()
					// The Inspector also exits with a non-zero code if the tool result has isError set.
					if !json.Valid(output) || err != nil && !strings.Contains(string(output), `"isError": true`) {
						t.Fatalf("%v: %v\n%s%s", args, err, output, &stderr)
					}
					return output
				}
				callTool := func(tool string, args ...string) harness.Result {
					if len(args) > 0 {
						args = append([]string{"--tool-arg"}, args...)
					}
					callArgs := append([]string{"--method", "tools/call", "--tool-name", tool}, args...)
					return convertViaJSON[harness.Result](runInspector(callArgs...))
				}

				names := convertViaJSON[toolList](runInspector("--method", "tools/list", "--strict")).names()
				if !slices.Equal(names, allTools) {
					t.Errorf("unexpected tool list: %v", names)
				}
				expectedLog := f.runScript("git log --oneline | head -3")
				result := callTool("shell_execute", `command=["git","log","--oneline","|","head","-3"]`)
				assertOutput(t, result, expectedLog, 0)
				assertError(t, callTool("shell_execute", `command=["ls",";","rm","-rf","x"]`), "Command not allowed: rm")
				result = callTool("azure_shell", "command=cd /usr && pwd && exit 3")
				assertOutput(t, result, "/usr\n", 3)
				assertContains(t, callTool("azure_cli", "command=group list").Stdout, "resourceGroups")
				assertContains(t, callTool("azure_shell_reconnect").Text(), "new terminal")
				assertOutput(t, callTool("azure_job_output", "job="+result.Job), "/usr\n", 3)
				assertContains(t, callTool("azure_job_output").Text(), result.Job)
			})
		}
	}
}

func TestClientCurl_InitializesAndCallsTool(t *testing.T) {
	f := newLocalFixture(t, "ALLOW_COMMANDS=echo")
	front, _, _ := f.startServices()
	for _, url := range []string{f.startServer("http").Address, front.Address} {
		runCurl := func(body string) string {
			return f.runScript("curl -sS --fail --max-time 60 -H 'Content-Type: application/json' -d '" + body + "' " + url)
		}
		const initializeRequest = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2024-11-05",` +
			`"capabilities":{},"clientInfo":{"name":"curl","version":"1"}}}`
		assertContains(t, runCurl(initializeRequest), `"protocolVersion":"2024-11-05"`)
		const callRequest = `{"jsonrpc":"2.0","id":2,"method":"tools/call",` +
			`"params":{"name":"shell_execute","arguments":{"command":["echo","hi"]}}}`
		assertContains(t, runCurl(callRequest), `"stdout":"hi\n"`)
	}
}

func TestClientTypeScript_CancelsWithItsSessionID(t *testing.T) {
	f := newLocalFixture(t, "ALLOW_COMMANDS=sh,sleep")
	command := f.newSleepProcess("cancelled")
	args := slices.Concat([]string{"../clients/cancel.mjs", f.startServer("http").Address}, command.command())
	node := exec.CommandContext(t.Context(), "node", args...)
	stdin := must(node.StdinPipe())
	f.requireNoError(node.Start())
	t.Cleanup(func() { _ = node.Wait() }) // The end of the test's context kills it.
	command.waitForStart(t)
	must(stdin.Write([]byte("\n")))
	waitUntil(t, "the command is killed", command.isReaped)
}
