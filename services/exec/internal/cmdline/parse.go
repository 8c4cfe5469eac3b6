package cmdline

import (
	"os"
	"strings"

	"github.com/azshelter/azshelter/internal/limits"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
)

const (
	maxStageCount       = 256
	maxRedirectionCount = 16
	// maxArgBytes is Linux's MAX_ARG_STRLEN, less the terminating zero byte.
	maxArgBytes = 128<<10 - 1
)

var (
	newSyntaxError  = errcode.InvalidRequest.Rejectf
	errEmptyCommand = newSyntaxError("Empty command. The first element must name a program.")
)

var impliedPaths = map[Operator]string{StderrToStdout: Stdout, StderrToNull: os.DevNull}

// Parse converts args to a CommandList with at least one stage. It ignores a trailing "|" or ";".
func Parse(args []string) (CommandList, error) {
	if err := validateArgs(args); err != nil {
		return nil, err
	}
	var list CommandList
	separator := Sequence
	for stageCount := 1; len(args) > 0; stageCount++ {
		if stageCount > maxStageCount {
			return nil, newSyntaxError("The command has more than %d programs. Split it into several calls.", maxStageCount)
		}
		stage, rest, err := parseStage(args)
		if err != nil {
			return nil, err
		}
		if separator != Pipe {
			list = append(list, Pipeline{After: separator})
		}
		pipeline := &list[len(list)-1]
		pipeline.Stages = append(pipeline.Stages, stage)
		if len(rest) == 0 {
			break
		}
		separator = Operator(rest[0])
		args = rest[1:]
		if len(args) == 0 && (separator == And || separator == Or) {
			return nil, newSyntaxError("Unexpected shell operator: %s. A command must follow it.", separator)
		}
	}
	return list, nil
}

// ParseLiteral converts args to a CommandList with one stage, and treats no argument as an operator.
func ParseLiteral(args []string) (CommandList, error) {
	if len(args) > 0 && args[0] == "" {
		return nil, errEmptyCommand
	}
	if err := validateArgs(args); err != nil {
		return nil, err
	}
	return CommandList{{After: Sequence, Stages: []Stage{{Args: args}}}}, nil
}

// parseStage consumes args up to the next separator, with which rest starts.
func parseStage(args []string) (stage Stage, rest []string, err error) {
	for ; len(args) > 0 && !isSeparator(args[0]); args = args[1:] {
		if !isRedirection(args[0]) {
			stage.Args = append(stage.Args, unescapeArg(args[0]))
			continue
		}
		if len(stage.Redirections) == maxRedirectionCount {
			return stage, nil, newSyntaxError("A program has more than %d redirections.", maxRedirectionCount)
		}
		operator := Operator(args[0])
		path, hasImpliedPath := impliedPaths[operator]
		if !hasImpliedPath {
			args = args[1:]
			path, err = parseRedirectionPath(operator, args)
			if err != nil {
				return stage, nil, err
			}
		}
		stage.Redirections = append(stage.Redirections, Redirection{operator, path})
	}
	switch {
	case len(stage.Args) > 0 && stage.Args[0] != "":
		return stage, args, nil
	case len(stage.Args) > 0 || len(args) == 0:
		return stage, nil, errEmptyCommand
	case Operator(args[0]) == Pipe:
		return stage, nil, newSyntaxError("Empty command before pipe operator.")
	}
	return stage, nil, newSyntaxError(`Unexpected shell operator: %s. To pass it as an argument, write \%[1]s.`, args[0])
}

// parseRedirectionPath reads the path from the arguments that follow operator.
func parseRedirectionPath(operator Operator, rest []string) (string, error) {
	switch {
	case len(rest) == 0 || rest[0] == "":
		direction := "output"
		if operator == Input {
			direction = "input"
		}
		return "", newSyntaxError("Missing path for %s redirection.", direction)
	case isRedirection(rest[0]):
		return "", newSyntaxError("Invalid redirection syntax: consecutive operators.")
	case isSeparator(rest[0]):
		return "", newSyntaxError("Invalid redirection target: operator found.")
	case operator != Input && (rest[0] == "&1" || rest[0] == "&2"):
		return "", newSyntaxError("Invalid redirection target: %s. Write 2>&1 as one element, or use %s or %s.",
			rest[0], Stdout, Stderr)
	}
	return unescapeArg(rest[0]), nil
}

// validateArgs rejects an argument list that is empty, too large, or invalid for execve.
func validateArgs(args []string) error {
	if len(args) == 0 {
		return newSyntaxError("No command provided.")
	}
	totalBytes := 0
	for i, arg := range args {
		totalBytes += len(arg) + 1
		switch {
		case strings.ContainsRune(arg, 0):
			return newSyntaxError(
				"Element %d of the command contains a zero byte, which is invalid in an argument. Use stdin for binary data.", i)
		case len(arg) > maxArgBytes:
			return newSyntaxError("Element %d of the command has %d bytes, over the limit of %d. Use stdin for long text.",
				i, len(arg), maxArgBytes)
		case totalBytes > limits.MaxCommandBytes:
			return newSyntaxError("The command is over the limit of %d bytes. Use stdin for long text.", limits.MaxCommandBytes)
		}
	}
	return nil
}

func isSeparator(arg string) bool {
	operator := Operator(arg)
	return operator == Pipe || operator == And || operator == Or || operator == Sequence
}

func isRedirection(arg string) bool {
	operator := Operator(arg)
	return operator == Input || operator == Output || operator == Append || operator.IsStderr()
}

// unescapeArg removes one of the backslashes that precede an operator, so that every string has an encoding.
func unescapeArg(arg string) string {
	if unprefixed := strings.TrimLeft(arg, `\`); isSeparator(unprefixed) || isRedirection(unprefixed) {
		return arg[1:]
	}
	return arg
}
