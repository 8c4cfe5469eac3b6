package call

import (
	"fmt"

	"github.com/azshelter/azshelter/internal/textlimit"
	"github.com/azshelter/azshelter/services/exec/internal/authorize"
	"github.com/azshelter/azshelter/services/exec/internal/cmdline"
	"github.com/azshelter/azshelter/services/exec/internal/denial"
	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/runner"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
)

const maxPreservedTargetNoteCount = 5

func formatTimeoutNote(plan *authorize.Plan) string {
	return fmt.Sprintf("Command timed out after %g seconds and was killed. The timeout can be up to %g seconds.",
		plan.Timeout.Seconds(), plan.MaxTimeout.Seconds())
}

func formatLimitNote(exceeded sandbox.Limit, configured authorize.Limits, source setting.Source) string {
	var limit string
	switch exceeded {
	case sandbox.LimitProcesses:
		limit = source.Sprintf("%d processes (%s)", configured.Resources.ProcessCount, setting.MaxProcesses)
	case sandbox.LimitMemory:
		limit = source.Sprintf("%d MiB of memory (%s)", configured.Resources.MemoryBytes>>20, setting.MaxMemory)
	case sandbox.LimitDisk:
		limit = source.Sprintf("%d MiB of disk (%s)", configured.Resources.DiskBytes>>20, setting.MaxDisk)
	case sandbox.LimitOutput:
		limit = source.Sprintf("%d MiB of output (%s)", configured.MaxOutputBytes>>20, setting.MaxOutput)
	}
	return "The command was killed for exceeding the limit of " + limit + "."
}

func formatPreservedTargetNotes(preserved []cmdline.Redirection) (notes []string) {
	for _, redirection := range preserved[:min(len(preserved), maxPreservedTargetNoteCount)] {
		notes = append(notes, fmt.Sprintf(
			`%q was left unchanged, since the program failed and wrote nothing to it. To pass %s as an argument, write \%[2]s.`,
			textlimit.Excerpt(redirection.Path), redirection.Operator))
	}
	return notes
}

// explainDenials returns notes on what the call's sandboxes and proxies denied.
func (c *Call) explainDenials(outcome runner.Outcome, stderr []byte, source setting.Source) []string {
	explainer := denial.Explainer{Source: source, IsMultiCaller: c.support.IsAuthRequired}
	isTool := c.plan.Request.Tool != nil
	if isTool {
		explainer.ToolExecHint = c.plan.Request.Tool.Spec().ExecDenialHint
	}
	var contexts []denial.Context
	for _, profile := range c.profiles {
		contexts = append(contexts, denial.Context{
			Rules:     profile.Rules,
			Directory: c.command.Directory,
			Path:      profile.SearchPath,
			IsTool:    isTool,
		})
	}
	var denials []process.Denial
	for _, proxy := range c.proxies {
		denials = append(denials, proxy.Denials()...)
	}
	return explainer.Explain(contexts, append(denials, outcome.Denials...), stderr, outcome.ExitCode != 0)
}
