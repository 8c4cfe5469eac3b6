package tools

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/services/front/internal/arguments"
	"github.com/azshelter/azshelter/services/front/internal/result"
)

const (
	// maxDescriptionBytes is the length at which Claude Code truncates a tool description.
	maxDescriptionBytes = 2048
	// maxListBytes limits each list in the description, except that of the commands, which gets the remaining bytes.
	maxListBytes = 200
)

var shellExecute = Tool{
	name: "shell_execute",
	inputSchema: newInputSchema(
		markRequired(parameter{name: "command", schema: jsonschema.Schema{
			Type:        "array",
			Items:       &jsonschema.Schema{Type: "string"},
			Description: `The program and its arguments, one per item, such as ["git","log","--oneline","|","head","-3"].`,
		}}),
		stdinParam,
		newStringParam("directory", "The working directory: absolute, or relative to the default directory."),
		newIntegerParam("timeout", 1, "Seconds until the command is killed."),
		outputEncodingParam,
	),
	outputSchema: result.Schema(nil),
	isEnabled:    Capabilities.canRunCommands,
	describe: func(capabilities Capabilities) (string, mcp.ToolAnnotations) {
		backend := capabilities.Exec
		// A command that can connect to a host can also change or delete data there.
		hasHosts := slices.ContainsFunc(backend.GetRules(), func(rule *execv1.Rule) bool { return len(rule.GetHosts()) > 0 })
		isIsolated := backend.GetSandboxed() && !hasHosts
		return describeShellExecute(backend), mcp.ToolAnnotations{
			Title:           "Run a whitelisted command",
			DestructiveHint: new(!isIsolated || len(backend.GetWritableDirectories()) > 0),
			OpenWorldHint:   new(!isIsolated),
		}
	},
	prepareCall: func(args *arguments.Arguments) callFunc {
		request := &execv1.RunRequest{
			Command:   args.Strings("command"),
			Stdin:     args.Bytes("stdin"),
			Directory: args.String("directory"),
			Timeout:   args.Duration("timeout"),
		}
		isBase64 := isBase64Requested(args)
		return func(ctx context.Context, backends Backends) *mcp.CallToolResult {
			response, err := backends.Exec.Run(ctx, request)
			if err != nil {
				// Clients of mcp-shell-server may match this prefix.
				return result.Error("Error executing command: " + formatRunError(err))
			}
			return result.Command{
				Stdout:   result.NewStream(response.GetStdout(), response.GetStdoutGap()),
				Stderr:   result.NewStream(response.GetStderr(), response.GetStderrGap()),
				ExitCode: response.ExitCode,
				Duration: response.GetDuration().AsDuration(),
				TimedOut: response.GetTimedOut(),
				Killed:   response.ExitCode == nil,
				Notes:    response.GetNotes(),
				IsBase64: isBase64,
			}.Result()
		}
	},
}

// describeShellExecute returns the tool's description. backend is nil if exec did not respond to Describe.
func describeShellExecute(backend *execv1.DescribeResponse) string {
	description := "Run allowed programs on the server's own machine, not in Azure: use it to read, search and edit local files. " +
		"There is no shell, so quotes, globs, ~ and $VARIABLES are passed literally. " +
		"An element that is exactly |, &&, ||, ;, <, >, >>, 2>, 2>>, 2>&1 or 2>/dev/null works as in a shell; " +
		`prefix it with a backslash to pass it as an argument, as in find's \;. ` +
		"Nothing runs unless every program in the command is allowed. A non-zero exit code is a normal result."
	if backend == nil {
		return description
	}
	if reason := backend.GetUnavailableReason(); reason != "" {
		return description + "\n" + reason
	}
	description += fmt.Sprintf("\nThe timeout is %g seconds by default and %g at most.",
		backend.GetDefaultTimeout().AsDuration().Seconds(), backend.GetMaxTimeout().AsDuration().Seconds())
	description += fmt.Sprintf(" Output over %d bytes is truncated to its head and tail.", backend.GetOutputLimitBytes())
	if backend.GetSandboxed() {
		description += "\nA sandbox restricts commands to the allowed programs, directories and network hosts listed below. " +
			"All processes end with the call. HOME and TMPDIR are private and writable."
	} else {
		description += "\nThere is no sandbox, so interpreters and options that start other programs are rejected."
	}
	if backend.GetThrowawayWorkspaces() {
		description += "\nEvery call starts in an empty directory that is deleted afterwards."
	} else {
		description += "\nDefault directory: " + backend.GetDefaultDirectory()
		description += formatList("Writable", backend.GetWritableDirectories(), maxListBytes)
	}
	description += formatList("Read-only", backend.GetReadableDirectories(), maxListBytes)
	description += formatList("Allowed patterns", backend.GetPatterns(), maxListBytes)
	return description + formatList("Allowed commands", formatAllowedCommands(backend), maxDescriptionBytes-len(description))
}

// formatAllowedCommands returns each allowed command with its argument prefixes and network hosts, if it has any.
func formatAllowedCommands(backend *execv1.DescribeResponse) []string {
	rulesByCommand := map[string]*execv1.Rule{}
	for _, rule := range backend.GetRules() {
		rulesByCommand[rule.GetCommand()] = rule
	}
	var entries []string
	for _, command := range backend.GetCommands() {
		entries = append(entries, formatAllowedCommand(command, rulesByCommand[command]))
	}
	return entries
}

// formatAllowedCommand accepts a nil rule.
func formatAllowedCommand(command string, rule *execv1.Rule) string {
	var prefixes []string
	for _, prefix := range rule.GetPrefixes() {
		prefixes = append(prefixes, command+" "+strings.Join(prefix.GetWords(), " "))
	}
	var clauses []string
	if len(prefixes) > 0 {
		clauses = append(clauses, "only as: "+strings.Join(prefixes, ", "))
	}
	if hosts := rule.GetHosts(); len(hosts) > 0 {
		clauses = append(clauses, "may reach: "+strings.Join(hosts, ", "))
	}
	if len(clauses) == 0 {
		return command
	}
	return command + " (" + strings.Join(clauses, "; ") + ")"
}

// formatList returns a line with as many items as fit in maxBytes, and the count of the omitted ones.
func formatList(label string, items []string, maxBytes int) string {
	if len(items) == 0 {
		return ""
	}
	line := "\n" + label + ": "
	for i, item := range items {
		omittedSuffix := fmt.Sprintf("and %d more", len(items)-i)
		if len(line)+len(item)+len(", ")+len(omittedSuffix) > maxBytes {
			return line + omittedSuffix
		}
		line += item + ", "
	}
	return strings.TrimSuffix(line, ", ")
}
