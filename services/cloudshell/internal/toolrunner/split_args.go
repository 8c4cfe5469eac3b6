package toolrunner

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

const (
	// maxCommandLineBytes is less than the limit for a script, because the parser is recursive.
	maxCommandLineBytes = 32 << 10
	maxArgumentCount    = 4096

	multipleCommandsMessage = "more than one command. Send each in a call of its own."
)

// unsupportedCommands maps subcommands to the reason for rejecting them. They would change the signed-in account,
// or they require a terminal or network access that az does not have.
var unsupportedCommands = map[string]string{
	"login":            "az is signed in already, and cannot change its identity",
	"logout":           "az stays signed in",
	"account clear":    "az stays signed in",
	"cloud set":        "the operator chooses the cloud",
	"interactive":      "there is no terminal",
	"upgrade":          "the operator chooses the version",
	"extension add":    "az has only the extensions that the operator installed",
	"extension update": "az has only the extensions that the operator installed",
}

// splitArgs returns the argument vector that bash would build from commandLine, without pathname expansion.
func splitArgs(commandLine string) ([]string, error) {
	if len(commandLine) > maxCommandLineBytes {
		return nil, errcode.InvalidRequest.Rejectf("The command line is %d bytes long, and the limit is %d. "+
			"Put the data in a file, and pass @FILE.", len(commandLine), maxCommandLineBytes)
	}
	script, err := syntax.NewParser().Parse(strings.NewReader(commandLine), "")
	if err != nil {
		return nil, errcode.InvalidRequest.Rejectf("The command line cannot be split into arguments (%s). Check its quotes: "+
			"brackets and other shell metacharacters need single quotes.", errcode.SanitizeText(err.Error()))
	}
	if description := findShellSyntax(script); description != "" {
		return nil, errcode.InvalidRequest.Rejectf("azure_cli runs one az command without a shell, and this command line has %s",
			description)
	}
	call := script.Stmts[0].Cmd.(*syntax.CallExpr)
	var args []string
	byteCount := 0
	for arg, err := range expand.FieldsSeq(&expand.Config{}, call.Args...) {
		byteCount += len(arg)
		if err != nil || len(args) == maxArgumentCount || byteCount > maxCommandLineBytes {
			return nil, errcode.InvalidRequest.Rejectf("The command line expands to more than %d arguments or %d bytes. "+
				"Put braces in single quotes.", maxArgumentCount, maxCommandLineBytes)
		}
		args = append(args, arg)
	}
	if err := checkSubcommand(args); err != nil {
		return nil, err
	}
	return args, nil
}

// checkSubcommand rejects the unsupportedCommands, unless args only requests their help text.
func checkSubcommand(args []string) error {
	if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
		return nil
	}
	// args[0] is "az", and the subcommand has one or two words.
	for end := 2; end <= min(3, len(args)); end++ {
		subcommand := strings.Join(args[1:end], " ")
		if reason, ok := unsupportedCommands[strings.ToLower(subcommand)]; ok {
			return errcode.InvalidRequest.Rejectf("`az %s` is not supported in the sandbox, because %s.", subcommand, reason)
		}
	}
	return nil
}

// findShellSyntax describes the first construct in script that requires a shell, with an alternative.
// It returns "" if script is one simple command.
func findShellSyntax(script *syntax.File) (description string) {
	if len(script.Stmts) != 1 {
		return multipleCommandsMessage
	}
	syntax.Walk(script.Stmts[0], func(node syntax.Node) bool {
		if description == "" {
			description = describeShellSyntax(node)
		}
		return description == ""
	})
	return description
}

// describeShellSyntax returns "" if node itself, disregarding its children, requires no shell.
func describeShellSyntax(node syntax.Node) string {
	switch node := node.(type) {
	case nil, *syntax.CallExpr, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
	case *syntax.Stmt:
		if node.Background {
			return "an &. Put a URL in single quotes; to leave a command running, give it a short timeout."
		}
		if len(node.Redirs) > 0 {
			return "a redirection. The result has both streams, and @FILE reads an argument from a file."
		}
	case *syntax.Word:
		if first, ok := node.Parts[0].(*syntax.Lit); ok && strings.HasPrefix(first.Value, "~") {
			return "a ~. Give a path relative to the workspace."
		}
	case *syntax.BinaryCmd:
		if node.Op == syntax.Pipe || node.Op == syntax.PipeAll {
			return "a pipe. Filter with --query, and choose a format with --output."
		}
		return multipleCommandsMessage
	case *syntax.CmdSubst, *syntax.ProcSubst:
		return "a command or process substitution. Run the inner command first and insert its output; " +
			"backticks in --query need single quotes."
	case *syntax.ParamExp:
		return "a variable. Insert its value; a literal $ needs single quotes."
	default:
		return "shell syntax. Put the argument that contains it in single quotes."
	}
	return ""
}
