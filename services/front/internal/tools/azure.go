package tools

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/azshelter/azshelter/internal/textlimit"
	cloudshellv1 "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/services/front/internal/arguments"
	"github.com/azshelter/azshelter/services/front/internal/result"
)

var azureCLI = Tool{
	name: "azure_cli",
	inputSchema: newInputSchema(
		markRequired(newStringParam("command",
			`The command, with or without the leading az, such as "group list --output table".`)),
		waitTimeoutParam,
	),
	outputSchema: result.Schema(newJobProperties()),
	isEnabled:    Capabilities.HasAzure,
	describe: func(capabilities Capabilities) (string, mcp.ToolAnnotations) {
		if capabilities.CloudShell.GetSandboxedCli() {
			return describeSandboxedCLI(capabilities)
		}
		description := "Run an Azure CLI (az) command in the user's Azure Cloud Shell, signed in as the user. " +
			"Use it to inspect or change Azure resources, with the user's permissions. " +
			"It runs in bash, so quotes and pipes work; --query keeps the output small. " +
			"It is non-interactive, so pass --yes where az would prompt. " +
			coldStartHint + describeWaitTimeout(capabilities)
		return description, mcp.ToolAnnotations{
			Title:           "Run an Azure CLI command",
			DestructiveHint: new(true),
			OpenWorldHint:   new(true),
		}
	},
	prepareCall: func(args *arguments.Arguments) callFunc {
		request := &cloudshellv1.RunAzureCliRequest{Command: args.String("command"), Timeout: args.Duration("timeout")}
		return func(ctx context.Context, backends Backends) *mcp.CallToolResult {
			response, err := backends.CloudShell.RunAzureCli(ctx, request)
			return newRunResult(response.GetResult(), err)
		}
	},
}

var shellsByName = map[string]cloudshellv1.Shell{
	"bash": cloudshellv1.Shell_SHELL_BASH,
	"pwsh": cloudshellv1.Shell_SHELL_PWSH,
}

var azureShell = Tool{
	name: "azure_shell",
	inputSchema: newInputSchema(
		markRequired(newStringParam("command", "The script to run. It may be multi-line.")),
		waitTimeoutParam,
		stdinParam,
		parameter{name: "shell", schema: jsonschema.Schema{
			Type:        "string",
			Enum:        []any{"bash", "pwsh"},
			Description: "Default: bash.",
		}},
		newStringParam("session",
			"Calls with the same name share a working directory, variables and functions. Omit it for the default."),
	),
	outputSchema: result.Schema(newJobProperties()),
	isEnabled:    Capabilities.hasCloudShell,
	describe: func(capabilities Capabilities) (string, mcp.ToolAnnotations) {
		description := "Run any bash or PowerShell script in the user's Azure Cloud Shell, " +
			"which has az, kubectl, terraform, git and more, signed in as the user. " +
			"Use it for more than one az command; it cannot access local files. " +
			"The working directory, variables and functions persist between calls, and calls can run concurrently. " +
			"There is no terminal, so interactive programs do not work. " +
			coldStartHint + describeWaitTimeout(capabilities)
		return description, mcp.ToolAnnotations{
			Title:           "Run a script in Azure Cloud Shell",
			DestructiveHint: new(true),
			OpenWorldHint:   new(true),
		}
	},
	prepareCall: func(args *arguments.Arguments) callFunc {
		request := &cloudshellv1.RunRequest{
			Command: args.String("command"),
			Timeout: args.Duration("timeout"),
			Stdin:   args.Bytes("stdin"),
			Shell:   shellsByName[args.Enum("shell", "bash", "pwsh")],
			Session: args.String("session"),
		}
		return func(ctx context.Context, backends Backends) *mcp.CallToolResult {
			response, err := backends.CloudShell.Run(ctx, request)
			return newRunResult(response.GetResult(), err)
		}
	},
}

var azureShellReconnect = Tool{
	name:        "azure_shell_reconnect",
	inputSchema: newInputSchema(),
	isEnabled:   Capabilities.hasCloudShell,
	describe: func(Capabilities) (string, mcp.ToolAnnotations) {
		description := "Open a new terminal in the user's Azure Cloud Shell. A dropped connection is reopened automatically, " +
			"so call this only if an error says to, or if the Azure tools keep failing or hanging. " +
			"Files, sessions and running jobs are kept. A session that was rejected continues without the state that failed to load."
		return description, mcp.ToolAnnotations{
			Title:           "Reconnect to Azure Cloud Shell",
			DestructiveHint: new(false),
			IdempotentHint:  true,
			OpenWorldHint:   new(true),
		}
	},
	prepareCall: func(*arguments.Arguments) callFunc {
		return func(ctx context.Context, backends Backends) *mcp.CallToolResult {
			if _, err := backends.CloudShell.Reconnect(ctx, &cloudshellv1.ReconnectRequest{}); err != nil {
				return newErrorResult(err)
			}
			return result.Text("Connected to Azure Cloud Shell on a new terminal.")
		}
	},
}

var waitTimeoutParam = newIntegerParam("timeout", 1, "Seconds to wait. The command then keeps running.")

const (
	coldStartHint = "The first call can take a minute while Cloud Shell starts. "
	// maxHostListBytes limits the list of data-plane hosts in the description of azure_cli.
	maxHostListBytes = 800
)

func describeSandboxedCLI(capabilities Capabilities) (string, mcp.ToolAnnotations) {
	isReadOnly := capabilities.CloudShell.GetReadOnly()
	hosts := capabilities.CloudShell.GetAzureHosts()
	var access string
	switch {
	case isReadOnly:
		access = "It is read-only: it can list and show resources, and query Resource Graph, costs and logs. " +
			"Changes, keys, secrets, stored data and Microsoft Graph are denied for every command. "
	case len(hosts) > 0:
		hostList := textlimit.Truncate(strings.Join(hosts, ", "), maxHostListBytes)
		access = "Use it to inspect or change Azure resources. Data access is limited to " + hostList + ". "
	default:
		access = "Use it to inspect or change Azure resources. Key Vault and Storage data is not accessible. "
	}
	description := "Run one Azure CLI (az) command, already signed in. " + access +
		"Quote as in bash, but there is no shell: no pipes, variables or redirections, so filter with --query. " +
		"It is non-interactive, so pass --yes where az would prompt. " + describeWaitTimeout(capabilities)
	return description, mcp.ToolAnnotations{
		Title:           "Run an Azure CLI command",
		ReadOnlyHint:    isReadOnly,
		DestructiveHint: new(!isReadOnly),
		OpenWorldHint:   new(true),
	}
}

func describeWaitTimeout(capabilities Capabilities) string {
	description := "A non-zero exit code is a normal result. " +
		"The timeout ends only the wait: the result then has running: true and a job for azure_job_output."
	backend := capabilities.CloudShell
	if backend == nil {
		return description
	}
	return description + fmt.Sprintf(" It is %g seconds by default and %g at most.",
		backend.GetDefaultTimeout().AsDuration().Seconds(), backend.GetMaxTimeout().AsDuration().Seconds())
}

// newJobProperties returns the output schema properties that every job result has.
func newJobProperties() map[string]*jsonschema.Schema {
	return map[string]*jsonschema.Schema{
		"job":       {Type: "string", Description: "The ID for azure_job_output and azure_job_cancel."},
		"directory": {Type: "string", Description: "The Cloud Shell directory that the job started in."},
		"running":   {Type: "boolean", Description: "The job is still running."},
	}
}

// newRunResult converts the response or the error of an RPC that starts a job.
func newRunResult(job *cloudshellv1.JobResult, err error) *mcp.CallToolResult {
	if err != nil {
		return result.Error(formatRunError(err))
	}
	return convertJobResult(job).Result()
}

func convertJobResult(job *cloudshellv1.JobResult) result.Command {
	command := result.Command{
		Stdout:    result.NewStream(job.GetStdout(), job.GetStdoutGap()),
		Stderr:    result.NewStream(job.GetStderr(), job.GetStderrGap()),
		ExitCode:  job.ExitCode,
		Duration:  job.GetDuration().AsDuration(),
		Job:       job.GetJob(),
		Directory: job.GetDirectory(),
		Running:   job.GetRunning(),
	}
	if notice := job.GetNotice(); notice != "" {
		command.Notes = []string{notice}
	}
	return command
}
