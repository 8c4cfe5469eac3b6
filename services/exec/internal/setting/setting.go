// Package setting names the configuration settings that messages refer to. Most have two forms: an environment
// variable, and the key of a policy profile that replaces the variable when a policy file is in use.
package setting

import (
	"fmt"
	"slices"
)

// Source is where a caller's configuration comes from.
type Source int

// The configuration sources.
const (
	// Environment is flags and environment variables.
	Environment Source = iota
	// Profile is a profile of the policy file.
	Profile
)

// Text is a part of a message that depends on the [Source]. Pass it to [Source.Sprintf] for a %s verb.
type Text struct{ environment, profile string }

// The settings that a profile replaces.
var (
	Commands      = Text{"ALLOW_COMMANDS", "your profile's commands"}
	BuildCommands = Text{"AZSHELTER_BUILD_COMMANDS", "your profile's build commands"}
	ReadPaths     = Text{"AZSHELTER_READ_PATHS", "your profile's readPaths"}
	Variables     = Text{"AZSHELTER_CALLER_VARIABLES", "your profile's variables"}
	MaxProcesses  = Text{"AZSHELTER_MAX_PROCESSES", "your profile's limits.processes"}
	MaxMemory     = Text{"AZSHELTER_MAX_MEMORY_MIB", "your profile's limits.memoryMiB"}
	MaxDisk       = Text{"AZSHELTER_MAX_DISK_MIB", "your profile's limits.diskMiB"}
	MaxOutput     = Text{"AZSHELTER_MAX_OUTPUT_MIB", "your profile's limits.outputMiB"}
)

// Workspace has no profile key.
const Workspace = "AZSHELTER_WORKSPACE"

// EmptyWhitelistHint is the remediation for an empty whitelist. Clients of mcp-shell-server match its first form.
var EmptyWhitelistHint = Text{"Please set ALLOW_COMMANDS environment variable.", "Your profile lists none."}

// String returns the form for [Environment].
func (t Text) String() string { return t.environment }

// Sprintf is [fmt.Sprintf], with each [Text] in args in the form for s.
func (s Source) Sprintf(format string, args ...any) string {
	if s == Profile {
		args = slices.Clone(args)
		for i, arg := range args {
			if text, ok := arg.(Text); ok {
				args[i] = text.profile
			}
		}
	}
	return fmt.Sprintf(format, args...)
}
