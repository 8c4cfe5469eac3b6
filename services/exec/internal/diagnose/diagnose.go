// Package diagnose reports exec's configuration, for the start-up log and for `azshelter doctor`.
package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/doctor"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/services/exec/internal/authorize"
	"github.com/azshelter/azshelter/services/exec/internal/callerstate"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/programs"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
	"github.com/azshelter/azshelter/services/exec/internal/workspace"
)

const toolName = "shell_execute"

// Reporter reports on the local user's configuration or, if authentication is required, on the shared one.
type Reporter struct {
	Callers *callerstate.Manager
	// LocalProfile is unused if authentication is required.
	LocalProfile        *policy.Profile
	Source              setting.Source
	EphemeralWorkspaces bool
}

// FormatSummary returns one line that says whether commands can run, and why.
func (r Reporter) FormatSummary() string {
	support := r.Callers.SandboxSupport()
	sandboxState := fmt.Sprintf("sandboxed (Landlock ABI %d)", support.LandlockABI)
	if !support.IsEnabled() {
		sandboxState = fmt.Sprintf("WITHOUT A SANDBOX (%v)", support.ProbeErr)
	}
	if store := r.Callers.Store(); store != nil {
		if err := support.CheckAvailable(); err != nil {
			return "off: " + errcode.FormatMessage(err, r.Source)
		}
		return fmt.Sprintf("as each caller's profile says; %s; callers' files are below %s",
			sandboxState, strings.Join(store.Roots, ", "))
	}
	effectivePolicy, cache, err := r.inspectLocalUser()
	if err != nil {
		return "off: " + errcode.FormatMessage(err, r.Source)
	}
	access := "writing to " + strings.Join(cache.Workspace.Writable, ", ")
	if r.EphemeralWorkspaces {
		access = "in ephemeral workspaces"
	} else if len(cache.Workspace.Writable) == 0 {
		access = fmt.Sprintf("in %s, with no %s to write to", cache.Workspace.Default, setting.Workspace)
	}
	allowed := slices.Concat(effectivePolicy.Whitelist.Names, effectivePolicy.Whitelist.Patterns)
	return fmt.Sprintf("on, since the whitelist has %s; %s; %s", strings.Join(allowed, ","), sandboxState, access)
}

// ListChecks reports on the sandbox, and on the local user's directories and whitelisted programs.
func (r Reporter) ListChecks() []doctor.Check {
	support := r.Callers.SandboxSupport()
	if support.IsAuthRequired {
		return []doctor.Check{{Name: toolName, HasFailed: support.CheckAvailable() != nil, Detail: r.FormatSummary()}}
	}
	effectivePolicy, cache, err := r.inspectLocalUser()
	if err != nil {
		isDisabled := effectivePolicy != nil && effectivePolicy.Whitelist.IsEmpty()
		return []doctor.Check{{Name: toolName, HasFailed: !isDisabled, Detail: errcode.FormatMessage(err, r.Source)}}
	}
	checks := []doctor.Check{
		{Name: "sandbox", Detail: formatSandbox(support)},
		{Name: "directories", Detail: formatDirectories(cache.Workspace)},
	}
	names := slices.Concat(effectivePolicy.Whitelist.Names, slices.Collect(maps.Keys(cache.Catalog.Programs)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		program, err := authorize.FindProgram(cache.Catalog, name, support)
		if err != nil {
			checks = append(checks, doctor.Check{Name: name, HasFailed: true, Detail: errcode.FormatMessage(err, r.Source)})
			continue
		}
		checks = append(checks, doctor.Check{Name: name, Detail: formatProgram(program)})
	}
	return checks
}

// inspectLocalUser returns the effective policy even if commands cannot run, unless the profile is invalid.
func (r Reporter) inspectLocalUser() (*authorize.Policy, *callerstate.SandboxCache, error) {
	effectivePolicy, err := r.Callers.ResolvePolicy(auth.Local, r.LocalProfile)
	if err != nil {
		return nil, nil, err
	}
	cache, err := r.Callers.InspectSandboxCache(auth.Local, effectivePolicy)
	return effectivePolicy, cache, err
}

func formatSandbox(support authorize.SandboxSupport) string {
	if !support.IsEnabled() {
		return fmt.Sprintf("None, so commands run with all the user's permissions: %v.", support.ProbeErr)
	}
	return fmt.Sprintf(
		"Landlock ABI %d and seccomp. A probe was denied a file, a program, a socket, a change of owner and a signal.",
		support.LandlockABI)
}

func formatDirectories(w *workspace.Workspace) string {
	return joinNonEmptyLines(
		"start in "+w.Default,
		formatList("write", w.WritablePaths()),
		formatList("read", w.Readable),
		formatList("system files", programs.SystemDependencies().Read.RemoveNested()))
}

func formatProgram(program *programs.Program) string {
	lines := []string{
		cmp.Or(program.Path, "not built yet"),
		formatList("runs", program.Dependencies.Execute.RemoveNested()),
		formatList("reads", program.Dependencies.Read.RemoveNested()),
		formatList("reaches", program.Hosts),
	}
	if program.ReadsProcesses {
		lines = append(lines, "reads /proc when a request names it, so it sees every process's arguments")
	}
	if program.IsBuild {
		lines = append(lines, "a build command: it runs any program that it can read")
	}
	if program.HasArgumentRules {
		lines = append(lines, "has argument rules, so no other program can start or read it")
	}
	if program.MultiCall != "" {
		lines = append(lines,
			"part of "+program.MultiCall+", which is one program to the kernel: all of its commands can be started")
	}
	return joinNonEmptyLines(lines...)
}

// formatList returns "" if there are no items.
func formatList(label string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return label + ": " + strings.Join(items, ", ")
}

func joinNonEmptyLines(lines ...string) string {
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}
