package redact

import (
	"slices"
	"strings"
)

// ArgumentScanner finds the secrets in the arguments of a command or pipeline, which it must be given
// in order. The zero value is ready to use.
type ArgumentScanner struct {
	depth int
	rules *programRules
	// hasSubcommand and hasException are set by the arguments in rules.subcommands and rules.exceptSubcommands.
	hasSubcommand, hasException bool
	// isSetter is set in a command of the form `config set NAME VALUE`.
	isSetter bool
	// hasNamedKeys is set in a command whose --key names an entry.
	hasNamedKeys       bool
	previousPositional string
	positionalCount    int
	next               expectedValue
}

// expectedValue describes the value of a flag.
type expectedValue struct {
	level    sensitivity
	isScript bool
	// isList is set if the flag takes NAME=VALUE pairs, possibly in several arguments.
	isList bool
}

// Find returns the secrets in the next argument.
func (s *ArgumentScanner) Find(argument string) []Span {
	if s.rules == nil {
		s.rules = unknownProgram
	}
	expected := s.next
	s.next = expectedValue{}
	switch {
	case isOperator(argument):
		*s = ArgumentScanner{depth: s.depth}
		return nil
	case !isFlag(argument, expected):
		if expected.isList && strings.Contains(argument, "=") {
			s.next = expected
		}
		if expected.level == notSecret && !expected.isScript {
			expected.isScript = s.rules.hasScriptArguments
			s.recordPositional(argument)
		}
		return s.findInValue(argument, expected)
	}
	flag, valueIndex := s.rules.splitFlag(argument)
	expected = s.describeFlag(flag)
	if valueIndex == 0 {
		if len(flag) > len("-p") || !s.rules.isAttachedOnly {
			s.next = expected
		}
		return FindInText(argument)
	}
	if expected.isList {
		s.next = expected
	}
	spans := shiftSpans(s.findInValue(argument[valueIndex:], expected), valueIndex)
	return mergeSpans(append(spans, FindInText(argument)...))
}

func isOperator(argument string) bool {
	return len(argument) <= 2 && consistsOf(argument, func(b byte) bool { return isOneOf(b, "|&;") })
}

// isFlag allows for a secret that begins with a single dash.
func isFlag(argument string, expected expectedValue) bool {
	if len(argument) < 2 || argument[0] != '-' {
		return false
	}
	return expected.level < probablySecret || expected.isList || len(argument) == 2 || argument[1] == '-'
}

func (s *ArgumentScanner) describeFlag(flag string) expectedValue {
	expected := expectedValue{level: classifyFlag(flag), isScript: slices.Contains(s.rules.scriptFlags, flag)}
	appliesToSubcommand := !s.hasException && (s.hasSubcommand || s.rules.subcommands == nil)
	if appliesToSubcommand && slices.Contains(s.rules.secretFlags, flag) {
		expected.level = certainlySecret
	}
	if flag == "--key" && s.hasNamedKeys {
		expected.level = notSecret
	}
	isPlural := strings.HasSuffix(flag, "secrets") || strings.HasSuffix(flag, "variables")
	expected.isList = expected.level == certainlySecret && (isPlural || flag == "--from-literal")
	return expected
}

func (s *ArgumentScanner) recordPositional(argument string) {
	if s.rules.canRunPrograms {
		rules := findProgramRules(argument)
		if rules == nil && s.rules == sshpassRules {
			rules = unknownProgram // Later flags belong to the program that sshpass runs.
		}
		if rules != nil {
			*s = ArgumentScanner{depth: s.depth, rules: rules}
			return
		}
	}
	if s.isSetter && s.rules != azRules && !strings.HasPrefix(argument, "set-") && !strings.ContainsAny(argument, "= ") {
		s.next.level = classifyName(argument)
	}
	s.isSetter = s.isSetter || slices.Contains([]string{"set", "setx", "setenv"}, argument) ||
		argument == "config" && s.previousPositional == "git"
	s.hasNamedKeys = s.hasNamedKeys || slices.Contains([]string{"appconfig", "s3api", "sort"}, argument)
	s.hasSubcommand = s.hasSubcommand || slices.Contains(s.rules.subcommands, argument)
	// Only the leading arguments count: `az sql server create -n storage` is no exception.
	switch s.positionalCount {
	case 0:
		s.hasException = slices.Contains(s.rules.exceptSubcommands, argument)
	case 1:
		s.hasException = s.hasException || slices.Contains(s.rules.exceptSubcommands, s.previousPositional+" "+argument)
	}
	s.previousPositional = argument
	s.positionalCount++
}

func (s *ArgumentScanner) findInValue(value string, expected expectedValue) []Span {
	if expected.isScript && strings.ContainsAny(value, whitespace) {
		return findInScript(value, s.depth+1)
	}
	name, assigned, _ := strings.Cut(value, "=")
	isAssignment := consistsOf(name, func(b byte) bool { return isNameByte(b) || b == ':' }) && strings.Trim(assigned, "=") != ""
	switch {
	case isAssignment && expected.isList:
	case s.isSecretArgument(value, expected.level):
		return []Span{{0, len(value)}}
	case isAssignment:
		expected.level = classifyName(name)
	default:
		return FindInText(value)
	}
	// No quotes delimit the value within an argument, so it extends to the end.
	if s.isSecretArgument(assigned, expected.level) {
		return []Span{{len(name) + 1, len(value)}}
	}
	return FindInText(value)
}

func (s *ArgumentScanner) isSecretArgument(value string, level sensitivity) bool {
	isRedirection := value == ">" || value == ">>" || value == "<"
	isFile := s.rules == azRules && isFileReference(value)
	return isSecretValue(value, level) && !isRedirection && !isFile
}

// isFileReference distinguishes az's @FILE from a password that begins with "@".
func isFileReference(value string) bool {
	path, hasPrefix := strings.CutPrefix(value, "@")
	if !hasPrefix || !consistsOf(path, func(b byte) bool { return isNameByte(b) || isOneOf(b, "/~") }) {
		return false
	}
	return strings.ContainsAny(path, "./") || consistsOf(path, func(b byte) bool { return isLower(b) || isOneOf(b, "-_") })
}
