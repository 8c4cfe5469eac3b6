// Command azshelter lets AI agents and programs run commands safely: in a kernel
// sandbox that enforces a whitelist, or in the user's Azure Cloud Shell.
//
// This package contains only flags and wiring; the services are implemented in services/. kong derives each flag and
// its AZSHELTER_* environment variable from a struct field's name, so a renamed field needs a name tag.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/alecthomas/kong"

	"github.com/azshelter/azshelter/internal/execclient"
	"github.com/azshelter/azshelter/internal/version"
)

type commands struct {
	Stdio stdioCommand `cmd:"" help:"Serve MCP on standard input and output, with all three services in this process."`

	HTTP httpCommand `cmd:"" help:"Serve MCP at http://localhost:3000/mcp, with all three services in this process."`

	Serve serveCommands `cmd:"" help:"Run a single service."`

	Run runCommand `cmd:"" help:"Run a command through 'serve exec', as in: azshelter run -- ls -l"`

	Connect connectCommand `cmd:"" help:"Relay MCP between standard input and output and a hosted endpoint, using az login."`

	Doctor doctorCommand `cmd:"" help:"Check the sandbox, the whitelist and Cloud Shell, and print a fix for each failure."`

	Policy policyCommands `cmd:"" help:"Test a policy file."`

	Keygen keygenCommand `cmd:"" help:"Generate an API key and its policy entry."`

	Version versionCommand `cmd:"" help:"Print the version."`

	Certificates certificatesCommand `cmd:"" help:"Issue or renew the Helm chart's certificates, from a pod."`
}

type serveCommands struct {
	Front      serveFrontCommand      `cmd:"" help:"Serve MCP over HTTP, and forward each tool call to a backend service."`
	CloudShell serveCloudShellCommand `cmd:"" name:"cloudshell-session" help:"Serve Azure Cloud Shell over gRPC."`
	Exec       serveExecCommand       `cmd:"" help:"Serve sandboxed commands over gRPC."`
}

type policyCommands struct {
	Check   policyCheckCommand   `cmd:"" help:"Report the errors in a policy file, by line."`
	Explain policyExplainCommand `cmd:"" help:"Show whether a caller may run a command, and the rule."`
}

const description = `Run commands for AI agents: whitelisted ones in a kernel sandbox, and any in Azure Cloud Shell.

Examples:

  azshelter stdio                                     # the Azure tools
  ALLOW_COMMANDS=ls,cat,git azshelter stdio           # shell_execute
  ALLOW_COMMANDS=ls AZSHELTER_AZURE=full azshelter http  # both`

func newParser(log *slog.Logger) *kong.Kong {
	return kong.Must(&commands{},
		kong.Name("azshelter"),
		kong.Description(description),
		kong.DefaultEnvars("AZSHELTER"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		// Default values that struct tags refer to as ${name}.
		kong.Vars{
			"exec":       "localhost:50051",
			"cloudshell": "localhost:50052",
			"audiences":  "https://management.core.windows.net/,https://graph.microsoft.com",
		},
		kong.PostBuild(expandLongHelpTexts),
		kong.Bind(log),
		kong.BindTo(context.Background(), (*context.Context)(nil)),
	)
}

func main() {
	parser := newParser(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	if args[0] == "run" {
		// kong's exit codes could be mistaken for those of the remote command.
		parser.Exit = func(code int) {
			if code != 0 {
				code = execclient.ExitFailed
			}
			os.Exit(code)
		}
	}
	warnings, err := normalizeEnv(parser.Model)
	parser.FatalIfErrorf(err)
	parsed, err := parser.Parse(args)
	parser.FatalIfErrorf(err)
	parser.FatalIfErrorf(parsed.Run(warnings))
}

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Println("azshelter", version.String())
	return err
}
