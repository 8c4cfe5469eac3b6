//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/azshelter/azshelter/test/harness"
)

// deployments returns a client transport for each deployment mode.
var deployments = map[string]func(*localFixture) mcp.Transport{
	"stdio": func(f *localFixture) mcp.Transport { return &mcp.CommandTransport{Command: f.Command("stdio")} },
	"http": func(f *localFixture) mcp.Transport {
		return &mcp.StreamableClientTransport{Endpoint: f.startServer("http").Address}
	},
	"three processes": func(f *localFixture) mcp.Transport {
		front, _, _ := f.startServices()
		return &mcp.StreamableClientTransport{Endpoint: front.Address}
	},
}

func TestMCP_SupportsEveryProtocolVersionInEveryDeployment(t *testing.T) {
	for name, deploy := range deployments {
		for _, protocol := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"} {
			t.Run(name+" "+protocol, func(t *testing.T) {
				t.Parallel()
				f := newLocalFixture(t, "ALLOW_COMMANDS=sh,sleep,echo,head")
				f.startAzure()
				ctx, cancel := context.WithTimeout(t.Context(), harness.Timeout)
				defer cancel()
				var progressCount atomic.Int32
				client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
					ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { progressCount.Add(1) },
				})
				session := must(client.Connect(ctx, deploy(f), &mcp.ClientSessionOptions{ProtocolVersion: protocol}))
				defer session.Close()
				if actual := session.InitializeResult().ProtocolVersion; actual != protocol {
					t.Fatalf("negotiated %s", actual)
				}
				if names := convertViaJSON[toolList](must(session.ListTools(ctx, nil))).names(); !slices.Equal(names, allTools) {
					t.Errorf("unexpected tool list: %v", names)
				}
				callTool := func(tool string, args harness.Args) harness.Result {
					return convertViaJSON[harness.Result](must(session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: args})))
				}
				assertOutput(t, callTool("shell_execute", harness.Args{"command": strings.Fields("echo hi | head -1")}), "hi\n", 0)
				result := callTool("shell_execute", harness.Args{"command": strings.Fields("echo ; rm -rf x")})
				assertError(t, result, "Command not allowed: rm")
				assertOutput(t, callTool("azure_shell", harness.Args{"command": "cd /usr && pwd && exit 3"}), "/usr\n", 3)
				assertContains(t, callTool("azure_shell_reconnect", nil).Text(), "new terminal")
				assertContains(t, callTool("azure_cli", harness.Args{"command": "group list"}).Stdout, "resourceGroups")

				// A long call sends progress, and cancelling it kills the command.
				longCommand := f.newSleepProcess("long")
				callCtx, cancelCall := context.WithCancel(ctx)
				defer cancelCall()
				params := &mcp.CallToolParams{
					Name:      "shell_execute",
					Arguments: harness.Args{"command": longCommand.command(), "timeout": 300},
				}
				params.SetProgressToken("token")
				go session.CallTool(callCtx, params) //nolint:errcheck // It is cancelled.
				longCommand.waitForStart(t)
				waitUntil(t, "progress arrives", func() bool { return progressCount.Load() > 0 })
				cancelCall()
				waitUntil(t, "the command is killed", longCommand.isReaped)
			})
		}
	}
}

// convertViaJSON marshals value and unmarshals the result into a T.
func convertViaJSON[T any](value any) (converted T) {
	err := json.Unmarshal(must(json.Marshal(value)), &converted)
	return must(converted, err)
}

func TestToolArguments_AreCoercedOrRejected(t *testing.T) {
	t.Parallel()
	client := newLocalFixture(t, "ALLOW_COMMANDS=echo").startStdio()
	for _, arguments := range []string{
		`{"command":"[\"echo\",\"3\"]","timeout":"30"}`,
		`{"command":["echo",3],"timeout":5.0,"stdin":null,"directory":null}`,
		`{"command":["echo","3"],"timeout":1e300,"directory":"","added_by_the_client":true}`,
	} {
		assertOutput(t, client.callTool(t, "shell_execute", json.RawMessage(arguments)), "3\n", 0)
	}
	for arguments, expectedError := range map[string]string{
		`null`:                                   "'command' is a required property",
		`[]`:                                     "must be a JSON object",
		`{"command":"echo hi"}`:                  "must be an array of strings",
		`{"command":["echo",null]}`:              "must be an array of strings",
		`{"command":[]}`:                         "No command provided",
		`{"command":["echo hi"]}`:                "as separate elements",
		`{"command":["echo","\u0000"]}`:          "zero byte",
		`{"command":["echo"],"timeout":"x"}`:     "'timeout' must be a number",
		`{"command":["echo"],"timeout":0}`:       "more than zero",
		`{"command":["ls"],"command":["echo"]}`:  "'command' is given twice",
		`{"command":["echo","\ud83d"]}`:          "'command/1' is not valid JSON text",
		"{\"command\":[\"echo\",\"\xff\"]}":      "'command/1' is not valid JSON text",
		`{"command":["echo"],"stdin":{}}`:        "'stdin' must be a string",
		`{"command":["echo"],"cwd":"/other"}`:    "'cwd' is not an argument",
		`{"command":["echo"],"Directory":"/"}`:   "'Directory' is not an argument",
		`{"command":["echo"],"working-dir":"/"}`: "'working-dir' is not an argument",
		`{"command":["echo"],"dryRun":true}`:     "'dryRun' is not an argument",
		`{"command":["echo"],"stdin":"` + strings.Repeat("x", 8<<20+1) + `"}`: "over the limit",
	} {
		assertError(t, client.callTool(t, "shell_execute", json.RawMessage(arguments)), expectedError)
	}
}

func TestStdio_KeepsRunningAfterMalformedMessages(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=echo")
	client := f.startStdio()
	const pingRequest = `{"jsonrpc":"2.0","id":"p","method":"ping"}`
	for line, expected := range map[string]string{
		`not json`:                      `-32700`,
		pingRequest + ` trailing`:       `-32700`,
		`{"jsonrpc":"2.0","id":"a"`:     `"id":null`,
		`42`:                            `-32600`,
		`[]`:                            `-32600`,
		`{"id":"b","method":"ping"}`:    `"id":"b"`,
		`{"jsonrpc":"2.0","id":"c"}`:    `-32600`,
		strings.Repeat("[", 5000):       `-32700`,
		strings.Repeat("x", 16<<20+1):   `over the limit`,
		"\uFEFF" + pingRequest + "\r\n": `"result"`,
		`[` + pingRequest + `,` + pingRequest + `,null]`:                            `still in flight`,
		`{"jsonrpc":"2.0","id":{},"method":"ping"}`:                                 `-32600`,
		`{"jsonrpc":"2.0","id":"d","method":"no/such"}`:                             `-32601`,
		`{"jsonrpc":"2.0","id":"e","method":"tools/call"}`:                          `"error"`,
		`{"jsonrpc":"2.0","id":"f","method":"tools/call","params":null}`:            `"error"`,
		`{"jsonrpc":"2.0","id":"g","method":"tools/call","params":{"name":"no"}}`:   `unknown tool`,
		`{"jsonrpc":"2.0","id":"h","method":"initialize","params":null}`:            `"error"`,
		`{"jsonrpc":"2.0","id":"i","method":"notifications/cancelled","params":1}`:  `"error"`,
		`{"jsonrpc":"2.0","method":"notifications/cancelled"}` + "\n" + pingRequest: `"result"`,
	} {
		must(fmt.Fprintln(client.Stdin, line))
		select {
		case actual := <-client.UnmatchedLines:
			if !json.Valid(actual) || !strings.Contains(string(actual), expected) {
				t.Errorf("%.80s: unexpected response %.300s", line, actual)
			}
		case <-time.After(harness.Timeout):
			t.Fatalf("%.80s got no response", line)
		}
	}
	assertOutput(t, client.runCommand(t, "echo", "alive"), "alive\n", 0)
}

func TestStdio_RespondsToPendingRequestsAfterEOF(t *testing.T) {
	t.Parallel()
	command := newLocalFixture(t, "ALLOW_COMMANDS=echo").Command("stdio", "--shutdown-grace=1m")
	const initializeRequest = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-03-26"}}`
	const batchRequest = `[{"jsonrpc":"2.0","method":"notifications/initialized"},` +
		`{"jsonrpc":"2.0","id":2,"method":"ping"},` +
		`{"jsonrpc":"2.0","id":3,"method":"tools/call",` +
		`"params":{"name":"shell_execute","arguments":{"command":["echo","hi"]}}}]`
	command.Stdin = strings.NewReader(initializeRequest + "\n" + batchRequest)
	lines := strings.Split(strings.TrimSpace(string(must(command.Output()))), "\n")
	var batch []any
	hasBatchResponse := len(lines) == 2 && json.Unmarshal([]byte(lines[1]), &batch) == nil && len(batch) == 2
	if !hasBatchResponse || !strings.Contains(lines[1], `"stdout":"hi\n"`) {
		t.Errorf("unexpected result: %q", lines)
	}
}
