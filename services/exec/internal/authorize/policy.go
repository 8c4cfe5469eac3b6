// Package authorize decides whether a caller's policy allows a request. Nothing in it has a side effect.
//
// [Validate] checks everything that does not depend on the file system, and returns a [Plan]. [FindProgram] and
// [Plan.ValidatePaths] check the rest, once the caller's programs and directories are known. [Explain] reports the
// decisions that Validate makes for each stage.
//
// The error messages start with the prefixes of mcp-shell-server, which clients may match.
package authorize

import (
	"cmp"
	"time"

	"github.com/azshelter/azshelter/internal/limits"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/programs"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
)

// Limits is the limits of one call.
type Limits struct {
	Call      limits.CallLimits
	Resources sandbox.Limits
	// MaxOutputBytes limits stdout and stderr together. A unary call that exceeds it is killed.
	MaxOutputBytes int64
}

// Policy is a caller's effective policy: a profile, with the service's defaults for the limits that it omits.
// It is immutable.
type Policy struct {
	Profile   *policy.Profile
	Whitelist *programs.Whitelist
	Limits    Limits
}

// NewPolicy returns the effective policy of profile. It fails if the profile's whitelist is invalid.
func NewPolicy(profile *policy.Profile, defaults Limits) (*Policy, error) {
	whitelist, err := programs.NewWhitelist(profile.Commands, profile.Patterns)
	if err != nil {
		return nil, err
	}
	overrides := profile.Limits
	return &Policy{
		Profile:   profile,
		Whitelist: whitelist,
		Limits: Limits{
			Call: overrides.ApplyTo(defaults.Call),
			Resources: sandbox.Limits{
				ProcessCount: cmp.Or(overrides.Processes, defaults.Resources.ProcessCount),
				MemoryBytes:  cmp.Or(overrides.MemoryMiB<<20, defaults.Resources.MemoryBytes),
				DiskBytes:    cmp.Or(overrides.DiskMiB<<20, defaults.Resources.DiskBytes),
			},
			MaxOutputBytes: cmp.Or(overrides.OutputMiB<<20, defaults.MaxOutputBytes),
		},
	}, nil
}

// DefaultTimeout returns the timeout of a request that specifies none.
func (p *Policy) DefaultTimeout() time.Duration {
	timeout, _ := p.Limits.Call.ResolveTimeout(nil) // Only a requested timeout can be invalid.
	return timeout
}

// CheckAvailable returns an error if no whitelisted command can run.
func (p *Policy) CheckAvailable(support SandboxSupport) error {
	if p.Whitelist.IsEmpty() {
		return errcode.CommandNotAllowed.Rejectf("No commands are allowed. %s", setting.EmptyWhitelistHint)
	}
	return support.CheckAvailable()
}

// SandboxSupport is the result of the sandbox probe, with the configuration that applies if it failed.
type SandboxSupport struct {
	// LandlockABI is 0 if the probe has failed or has not run.
	LandlockABI int
	ProbeErr    error

	IsOptional     bool
	IsAuthRequired bool
}

// IsEnabled reports whether commands run in a sandbox.
func (s SandboxSupport) IsEnabled() bool { return s.LandlockABI > 0 }

// CheckAvailable returns an error if the sandbox is required and unavailable.
func (s SandboxSupport) CheckAvailable() error {
	const prefix = "Commands are rejected because the sandbox is unavailable: %v. "
	switch {
	case s.ProbeErr == nil:
		return nil
	case s.IsAuthRequired:
		return errcode.SandboxUnavailable.Rejectf(prefix+"It is required when authentication is enabled.", s.ProbeErr)
	case !s.IsOptional:
		return errcode.SandboxUnavailable.Rejectf(
			prefix+"Set AZSHELTER_SANDBOX=optional to run them unconfined, with all the user's permissions.", s.ProbeErr)
	}
	return nil
}
