package authorize

import (
	"strings"

	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/internal/textlimit"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/programs"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
)

// decision is the result of matching one stage against the whitelist.
type decision struct {
	args     []string
	isListed bool
	// isAllowed means that the program is listed and that rule allows its arguments.
	isAllowed bool
	rule      policy.Command
	// prefix is the argument prefix of rule that matched. It is nil if rule allows any arguments.
	prefix []string
}

// authorizeStage is the whitelist check of both [Validate] and [Explain].
func (p *Policy) authorizeStage(args []string) decision {
	rule, isListed := p.Whitelist.FindRule(args[0])
	prefix, isMatch := rule.MatchArgs(args[1:])
	return decision{args: args, isListed: isListed, isAllowed: isListed && isMatch, rule: rule, prefix: prefix}
}

// toError returns nil if the stage is allowed.
func (d decision) toError() error {
	rejectf := errcode.CommandNotAllowed.Rejectf
	name := d.args[0]
	switch {
	case d.isAllowed:
		return nil
	case d.isListed:
		return rejectf("Arguments not allowed: %s. Your profile allows only commands that begin: %s.",
			textlimit.Excerpt(strings.Join(d.args, " ")), textlimit.Excerpt(d.formatPrefixes()))
	case programs.IsUnsafeName(name):
		return rejectf("Unsafe command name: %s. Give the program and each argument as separate elements.",
			textlimit.Excerpt(name))
	}
	return rejectf("Command not allowed: %s. Use one of the allowed commands, or ask the operator to add it to %s.",
		textlimit.Excerpt(name), setting.Commands)
}

func (d decision) formatPrefixes() string { return strings.Join(d.rule.FormatPrefixes(), ", ") }

// FindProgram returns the installed program for name, which the whitelist allows. It rejects a program through which
// a caller could bypass the whitelist.
func FindProgram(catalog *programs.Catalog, name string, support SandboxSupport) (*programs.Program, error) {
	program := catalog.Programs[name]
	switch {
	case program == nil:
		return nil, errcode.CommandNotFound.Rejectf(
			"Failed to create process: %s is allowed, but is not installed in the service's PATH.", textlimit.Excerpt(name))
	case !support.IsEnabled():
		return program, nil
	case program.WritableDependency != "" && !program.IsBuild:
		return nil, errcode.CommandNotAllowed.Rejectf(
			"Command not allowed: %s. Commands can replace %s, so it could be any program. "+
				"The operator can accept that by listing it in %s.", name, program.WritableDependency, setting.BuildCommands)
	case program.AliasOf != "":
		return nil, errcode.CommandNotAllowed.Rejectf(
			"Command not allowed: %s. It is the same program as %s, whose argument rules it would bypass.", name, program.AliasOf)
	}
	return program, nil
}
