package exec

import (
	"context"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/policy"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
)

// Describe implements ExecService.
func (s *Service) Describe(ctx context.Context, _ *execv1.DescribeRequest) (*execv1.DescribeResponse, error) {
	principal := admission.FromContext(ctx).Principal
	if err := s.beginRPC(); err != nil {
		return nil, s.convertError(err, principal.Caller)
	}
	defer s.inFlight.Done()
	effectivePolicy, err := s.callers.ResolvePolicy(principal.Caller, principal.Profile)
	if err != nil {
		return nil, s.convertError(err, principal.Caller)
	}
	response := &execv1.DescribeResponse{
		Caller:              principal.Caller.Name,
		Profile:             principal.Profile.Name,
		Variables:           principal.Profile.Variables,
		Rules:               convertRules(principal.Profile.Commands),
		Commands:            effectivePolicy.Whitelist.Names,
		Patterns:            effectivePolicy.Whitelist.Patterns,
		BuildCommands:       effectivePolicy.Whitelist.Build,
		DefaultTimeout:      durationpb.New(effectivePolicy.DefaultTimeout()),
		MaxTimeout:          durationpb.New(effectivePolicy.Limits.Call.MaxTimeout),
		OutputLimitBytes:    int64(effectivePolicy.Limits.Call.OutputBytes),
		Sandboxed:           s.callers.SandboxSupport().IsEnabled(),
		ThrowawayWorkspaces: s.config.EphemeralWorkspaces,
	}
	cache, err := s.callers.InspectSandboxCache(principal.Caller, effectivePolicy)
	switch {
	case err != nil:
		response.UnavailableReason = s.redactPaths(errcode.FormatMessage(err, s.source), principal.Caller)
	case s.config.EphemeralWorkspaces:
		response.ReadableDirectories = cache.Workspace.ReadPaths
	default:
		response.DefaultDirectory = cache.Workspace.Default
		response.WritableDirectories = cache.Workspace.Writable
		response.ReadableDirectories = cache.Workspace.Readable
	}
	return response, nil
}

// convertRules returns a rule for each command that has argument prefixes or hosts.
func convertRules(commands []policy.Command) (rules []*execv1.Rule) {
	for _, command := range commands {
		if len(command.Allow) == 0 && len(command.Hosts) == 0 {
			continue
		}
		rule := &execv1.Rule{Command: command.Name, Hosts: command.Hosts}
		for _, prefix := range command.Allow {
			rule.Prefixes = append(rule.Prefixes, &execv1.Prefix{Words: prefix})
		}
		rules = append(rules, rule)
	}
	return rules
}
