// Package tool defines the interface of a credentialed tool: a program, such as az, that acts with the caller's cloud
// identity.
//
// A tool need not be in the whitelist. It runs in a sandbox of its own, with a configuration directory that no other
// command can access, and its only network is the tunnel of the streaming call. A call uses it in three steps:
//
//  1. Validate, without side effects: [Tool.Authorize], [Tool.Validate] and [Tool.ValidatePaths].
//  2. Resolve, once for each cached sandbox: [Tool.Resolve].
//  3. Configure, for each call: [Installation.Configure].
//
// To add a tool, implement [Tool] in a subpackage and register it in the service's tools.go.
package tool

import (
	"time"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/programs"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox"
	"github.com/azshelter/azshelter/services/exec/internal/workspace"
)

// Tool is a credentialed tool. One instance serves all callers, concurrently.
type Tool interface {
	// Spec returns the tool's constant properties.
	Spec() *Spec
	// Authorize returns the policy key and value that let profile use the tool, or an error if none does.
	Authorize(profile *policy.Profile) (grant string, err error)
	// Validate checks a request's arguments, environment variables and credentials.
	Validate(args []string, env map[string]string, credentials Credentials) error
	// ValidatePaths checks the arguments that refer to files.
	ValidatePaths(args []string, files workspace.Files) error
	// Resolve finds the tool in searchPath. It fails if any of the tool's code is in writable.
	Resolve(searchPath programs.SearchPath, writable paths.Set) (Installation, error)
	// Wait blocks until the background processes of every [Launcher] have exited. Close the launchers first.
	Wait()
}

// Spec is the constant properties of a [Tool].
type Spec struct {
	// Program is the command name, such as "az".
	Program string
	// RequestField is the name of the RunRequest field and of the MCP tool that select the tool.
	RequestField string
	// DirectorySuffix names the configuration directory: see [workspace.Workspace.EnsureToolDirectory].
	DirectorySuffix string
	// ExecDenialHint follows the note that the sandbox denied the tool another program.
	ExecDenialHint string
	// MaxTimeout replaces the profile's maximum timeout.
	MaxTimeout time.Duration

	// MaxCalls limits concurrent calls, and MaxCallsVariable is the environment variable that sets it.
	MaxCalls         int
	MaxCallsVariable string
	// QueueTimeout is how long a call waits when MaxCalls is reached.
	QueueTimeout time.Duration
}

// Credentials is what a request supplies so that a tool authenticates through the tunnel.
type Credentials struct {
	// CABundle is the only CA certificates that the tool trusts, in PEM.
	CABundle []byte
	// Files maps the name of a file in the configuration directory to its content.
	Files map[string][]byte
	Env   map[string]string
}

// Installation is a [Tool] as it is installed on this machine.
type Installation interface {
	// Dependencies returns the paths that the tool's sandbox must grant.
	Dependencies() programs.Dependencies
	// BuildEnv returns the environment variables that every call gets.
	BuildEnv(configDirectory string) map[string]string
	// BuildCommand returns the absolute path of the program to start, and its arguments, for a request's args[1:].
	BuildCommand(args []string) []string
	// Configure writes credentials to configDirectory. The caller removes caBundlePath after the call.
	Configure(configDirectory string, credentials Credentials) (caBundlePath string, err error)
	// NewLauncher returns the launcher for a sandbox that serves many calls. env is common to all of them.
	NewLauncher(toolSandbox *sandbox.Sandbox, env []string) Launcher
}

// Launcher starts a tool in one sandbox, and may keep a process between calls to shorten start-up.
type Launcher interface {
	// Open is like [sandbox.Sandbox.Open], for a group that starts one [Installation.BuildCommand].
	Open(onLimitExceeded func(error), proxy sandbox.Proxy) (process.Group, error)
	// HasBackgroundProcess reports whether Close would end a process. It does not block.
	HasBackgroundProcess() bool
	// Close ends the background process, once any call that uses it has ended.
	Close()
}
