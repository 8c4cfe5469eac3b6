package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/internal/output"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/internal/textlimit"
	"github.com/azshelter/azshelter/services/cloudshell/internal/dispatch"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/console"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/driver"
)

const (
	// cloudShellProbeCommand makes az acquire a token, and prints only its expiry time.
	cloudShellProbeCommand = "az account get-access-token --query expiresOn --output tsv"
	sandboxProbeCommand    = "az rest --url '/subscriptions?api-version=2022-12-01' --query 'length(value)' --output tsv"
	probeTimeout           = time.Minute

	// These limit the output of a probe that a check's detail includes.
	maxStdoutBytes = 20
	maxStderrBytes = 500
)

type step struct {
	name string
	// run returns the detail of a successful check.
	run func(context.Context) (detail string, err error)
}

// checker has a method for each step.
type checker struct {
	call          *dispatch.Call
	shouldOnboard bool

	// readSettings sets these for the later steps.
	cloudShell *shell.Shell
	settings   console.Settings
}

func (c *checker) listSteps() []step {
	steps := []step{{"Azure sign-in", c.checkCredential}}
	if c.call.UsesSandbox() {
		steps = append(steps, step{"Sandboxed az", c.runAzInSandbox})
	}
	if c.call.Profile.Azure == policy.AzureRead {
		return steps
	}
	return append(steps,
		step{"Cloud Shell settings", c.readSettings},
		step{"Resource provider", c.checkProvider},
		step{"Console", c.provisionConsole},
		step{"Terminal", c.openTerminal},
		step{"Command", c.runAzInCloudShell})
}

func (c *checker) checkCredential(ctx context.Context) (string, error) {
	return "The credential returned a token for Resource Manager.", c.call.CheckCredential(ctx)
}

func (c *checker) runAzInSandbox(ctx context.Context) (string, error) {
	result, err := c.call.RunInSandbox(ctx, sandboxProbeCommand, probeTimeout)
	if err != nil {
		return "", err
	}
	if !hasSucceeded(result) {
		return "", errcode.ARMError.Rejectf("az starts in the sandbox, but did not reach Resource Manager. "+
			"Check that it is version 2.30 or later. stderr: %s %s", formatOutput(result.Stderr, maxStderrBytes), result.Notice)
	}
	return fmt.Sprintf("It reached Resource Manager through the gateway. Subscriptions: %s.",
		formatOutput(result.Stdout, maxStdoutBytes)), nil
}

func (c *checker) readSettings(ctx context.Context) (detail string, err error) {
	c.cloudShell, err = c.call.AuthorizeShell(ctx)
	if err != nil {
		return "", err
	}
	c.settings, err = c.call.Console().GetOrCreateSettings(ctx, c.shouldOnboard)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Storage: %s. Network: %s. Region: %s.",
		cmp.Or(c.settings.SessionType, "Mounted"),
		cmp.Or(c.settings.NetworkType, "Default"),
		cmp.Or(c.settings.PreferredLocation, "any")), nil
}

// checkProvider never fails, because Cloud Shell is known to start even if the provider is not registered.
func (c *checker) checkProvider(ctx context.Context) (string, error) {
	if c.settings.UserSubscription == "" {
		return "The settings name no subscription to check.", nil
	}
	if err := c.call.Console().CheckProvider(ctx, c.settings.UserSubscription); err != nil {
		return errcode.Message(err) + " Cloud Shell may work regardless.", nil
	}
	return "Microsoft.CloudShell is registered.", nil
}

func (c *checker) provisionConsole(ctx context.Context) (string, error) {
	provisioned, err := c.call.Console().ProvisionConsole(ctx)
	if err != nil {
		return "", err
	}
	return "The console is running at " + provisioned.Host() + ".", nil
}

func (c *checker) openTerminal(ctx context.Context) (string, error) {
	summaries, err := c.cloudShell.ListJobs(ctx)
	return fmt.Sprintf("It is connected. Stored jobs: %d.", len(summaries)), err
}

func (c *checker) runAzInCloudShell(ctx context.Context) (string, error) {
	command := driver.Command{Script: cloudShellProbeCommand, Session: "azshelter doctor"}
	result, err := c.cloudShell.Run(ctx, command, probeTimeout)
	if err != nil {
		return "", err
	}
	if !hasSucceeded(result) {
		return "", errcode.ConsoleUnusable.Rejectf("Commands run, but az could not get a token in Cloud Shell. Check that "+
			"Resource Manager is among the token audiences. stderr: %s",
			cmp.Or(formatOutput(result.Stderr, maxStderrBytes), "(empty)"))
	}
	return "az ran in Cloud Shell, and is signed in.", nil
}

func hasSucceeded(result *jobs.Result) bool { return result.ExitCode != nil && *result.ExitCode == 0 }

func formatOutput(stream output.Excerpt, maxBytes int) string {
	data, _ := stream.Join()
	return textlimit.Truncate(strings.TrimSpace(string(data)), maxBytes)
}
