package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/alecthomas/kong"
)

// envWarnings describe the environment variables that normalizeEnv ignored.
type envWarnings []string

// normalizeEnv rewrites the environment variables of all flags, before kong reads them. It removes the whitespace and
// byte order marks that env files and shells add, and unsets variables whose value selects the default.
func normalizeEnv(model *kong.Application) (envWarnings, error) {
	// mcp-shell-server merges ALLOWED_COMMANDS into ALLOW_COMMANDS.
	if commands, found := os.LookupEnv("ALLOWED_COMMANDS"); found {
		os.Setenv("ALLOW_COMMANDS", os.Getenv("ALLOW_COMMANDS")+","+commands)
	}
	flagEnvNames := listFlagEnvNames(model)

	var warnings envWarnings
	for _, entry := range os.Environ() {
		rawName, rawValue, _ := strings.Cut(entry, "=")
		name := trimSpaceAndBOM(rawName)
		value := trimSpaceAndBOM(rawValue)
		switch {
		case !slices.Contains(flagEnvNames, name):
			if strings.HasPrefix(name, "AZSHELTER_") {
				warnings = append(warnings, name+" is not a setting, and was ignored")
			}
		case value == "" && name == "AZSHELTER_POLICY":
			return nil, errors.New("AZSHELTER_POLICY is empty: set it to a policy file, or unset it to serve without one")
		case value == "" && !isEmptyValueSignificant(name):
			os.Unsetenv(rawName)
		case isInvalidMCPShellLimit(name, value):
			// mcp-shell-server also falls back to the default, and its configurations must keep working.
			warnings = append(warnings, fmt.Sprintf("%s=%s is not a positive integer, so the default applies", name, value))
			os.Unsetenv(rawName)
		default:
			os.Setenv(name, value)
		}
	}
	return warnings, nil
}

func listFlagEnvNames(model *kong.Application) []string {
	var names []string
	_ = kong.Visit(model, func(node kong.Visitable, next kong.Next) error {
		if flag, ok := node.(*kong.Flag); ok {
			names = append(names, flag.Envs...)
		}
		return next(nil)
	})
	return names
}

// isEmptyValueSignificant reports whether name is a list for which empty and unset have different meanings.
func isEmptyValueSignificant(name string) bool {
	return strings.Contains(name, "ALLOW_") || name == "AZSHELTER_PROTECTED_PATHS"
}

// isInvalidMCPShellLimit reports whether name is a numeric MCP_SHELL_* variable and value is not a positive integer.
func isInvalidMCPShellLimit(name, value string) bool {
	if !strings.HasPrefix(name, "MCP_SHELL_") || strings.HasSuffix(name, "ALLOWLIST") {
		return false
	}
	number, _ := strconv.Atoi(value)
	return number <= 0
}

// trimSpaceAndBOM removes leading and trailing whitespace and byte order marks.
func trimSpaceAndBOM(value string) string {
	return strings.TrimFunc(value, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
}
