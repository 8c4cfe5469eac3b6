package authorize

import (
	"fmt"
	"strings"

	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/services/exec/internal/cmdline"
	"github.com/azshelter/azshelter/services/exec/internal/tool"
)

// Explain returns one line for each stage of args, which says whether profile allows it and by which rule. It does
// not check what is installed. For a program that is not listed, it reports which of tools would run it.
func Explain(profile *policy.Profile, tools []tool.Tool, args []string) (lines []string, isAllowed bool) {
	effectivePolicy, err := NewPolicy(profile, Limits{})
	if err != nil {
		return []string{"denied: " + err.Error()}, false
	}
	commandList, err := cmdline.Parse(args)
	if err != nil {
		return []string{"denied: " + err.Error()}, false
	}
	isAllowed = true
	for stage := range commandList.Stages() {
		decision := effectivePolicy.authorizeStage(stage.Args)
		isAllowed = isAllowed && decision.isAllowed
		lines = append(lines, strings.Join(stage.Args, " ")+": "+decision.formatReason(profile, tools))
	}
	return lines, isAllowed
}

func (d decision) formatReason(profile *policy.Profile, tools []tool.Tool) string {
	if !d.isListed {
		return formatUnlistedReason(d.args[0], profile, tools)
	}
	if !d.isAllowed {
		return fmt.Sprintf("denied by line %d, which allows only: %s", d.rule.Line, d.formatPrefixes())
	}
	reason := fmt.Sprintf("allowed by line %d, with any arguments", d.rule.Line)
	if d.prefix != nil {
		reason = fmt.Sprintf("allowed by line %d, as it begins with [%s]", d.rule.Line, strings.Join(d.prefix, ", "))
	}
	if d.rule.Build {
		reason += "; a build command"
	}
	if len(d.rule.Hosts) > 0 {
		reason += "; may reach " + strings.Join(d.rule.Hosts, ", ")
	}
	return reason
}

func formatUnlistedReason(name string, profile *policy.Profile, tools []tool.Tool) string {
	for _, candidate := range tools {
		spec := candidate.Spec()
		grant, err := candidate.Authorize(profile)
		if spec.Program == name && err == nil {
			return fmt.Sprintf("denied by shell_execute, but %s runs it under %s", spec.RequestField, grant)
		}
	}
	return "denied, since the profile's commands do not list " + name
}
