//go:build linux

package e2e

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"
)

// Each subtest is named after a public bug report on how an MCP client parses results or schemas.

func TestResult_IsCompatibleWithKnownClients(t *testing.T) {
	t.Parallel()
	client := newLocalFixture(t, "ALLOW_COMMANDS=sh,echo", "MCP_SHELL_OUTPUT_LIMIT_BYTES=100").startStdio()
	script := "echo out; echo err >&2; cat /etc/passwd; exit 3"
	result := client.runCommand(t, "sh", "-c", script)

	t.Run("claude-code 79944 shows only structuredContent", func(t *testing.T) {
		hasStreams := result.Stdout == "out\n" && strings.HasPrefix(result.Stderr, "err\n")
		if !hasStreams || result.Exit() != 3 || !strings.Contains(result.Notes, "denied permission to run") {
			t.Errorf("unexpected result: %+v", result.Output)
		}
	})
	t.Run("opencode 38923 shows only the text", func(t *testing.T) {
		assertContains(t, result.Text(), "out\nerr\n", "are stderr", "exit code 3", result.Notes)
	})
	t.Run("claude-code 86032 shows only the first text of an error", func(t *testing.T) {
		command := []string{"sh", "-c", "echo so far; while :; do :; done"}
		assertError(t, client.runWithTimeout(t, command, 2), "timed out", "so far")
		assertError(t, client.runCommand(t, "rm"), "Command not allowed", "did not run")
	})
	t.Run("claude-code 24597 quotes numbers and arrays", func(t *testing.T) {
		arguments := json.RawMessage(`{"command":"[\"echo\",\"a\"]","timeout":"30"}`)
		assertOutput(t, client.callTool(t, "shell_execute", arguments), "a\n", 0)
	})
}

func TestToolSchemas_AreCompatibleWithKnownClients(t *testing.T) {
	t.Parallel()
	type schema = map[string]any
	var list struct {
		Tools []struct {
			Name                      string
			InputSchema, OutputSchema schema
		}
	}
	f := newLocalFixture(t, "ALLOW_COMMANDS=echo", "AZSHELTER_AZURE=full")
	f.requireNoError(f.startStdio().Request(t.Context(), "tools/list", nil, &list))
	schemas := map[string]schema{}
	for _, tool := range list.Tools {
		schemas[tool.Name+" input"] = tool.InputSchema
		if tool.OutputSchema != nil {
			schemas[tool.Name+" output"] = tool.OutputSchema
		}
	}
	if len(list.Tools) != len(allTools) {
		t.Fatalf("unexpected tool list: %v", list)
	}
	for bugReport, isCompatible := range map[string]func(schema) bool{
		"agent-lsp 2 requires one type per property": func(root schema) bool {
			properties, _ := root["properties"].(schema)
			for property := range maps.Values(properties) {
				if _, isSingleType := property.(schema)["type"].(string); !isSingleType {
					return false
				}
			}
			return true
		},
		"claude-code 95504 drops a composed root": func(root schema) bool {
			return root["allOf"] == nil && root["anyOf"] == nil && root["oneOf"] == nil
		},
		"copilot-cli 1876 resolves no reference": func(root schema) bool {
			return !strings.Contains(string(must(json.Marshal(root))), `"$ref"`)
		},
		"mcpx 28 rejects an untyped schema": func(root schema) bool { return root["type"] == "object" },
	} {
		t.Run(bugReport, func(t *testing.T) {
			for name, root := range schemas {
				if !isCompatible(root) {
					t.Errorf("%s: %v", name, root)
				}
			}
		})
	}
}
