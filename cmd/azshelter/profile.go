package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/policy"
)

// profileFlags define the local user's profile when there is no policy file.
type profileFlags struct {
	AllowCommands stringList `env:"AZSHELTER_ALLOW_COMMANDS,ALLOW_COMMANDS" placeholder:"ls,git" help:"@allow-commands"`

	AllowPatterns patternList `env:"AZSHELTER_ALLOW_PATTERNS,ALLOW_PATTERNS" placeholder:"REGEX,..." help:"@allow-patterns"`

	BuildCommands stringList `placeholder:"make,go" help:"Allowed programs that may execute any program they can read."`

	ReadPaths directoryList `placeholder:"DIR:DIR" help:"Directories outside the workspace that commands may read."`

	RequestEnvNames stringList `name:"caller-variables" placeholder:"NAME,..." help:"Variables that a gRPC request may set."`

	Azure string `placeholder:"none|read|full" help:"@azure"`
}

// openPolicySource returns the policy in policyFile, or the one that the flags define if policyFile is empty.
func (f profileFlags) openPolicySource(policyFile string) (*policy.Source, error) {
	if policyFile == "" {
		profile, err := f.buildProfile()
		return policy.NewStaticSource(policy.NewLocalUserPolicy(profile)), err
	}
	if !f.isEmpty() {
		return nil, errors.New("AZSHELTER_POLICY cannot be combined with ALLOW_COMMANDS, ALLOW_PATTERNS, " +
			"or AZSHELTER_BUILD_COMMANDS, _READ_PATHS, _CALLER_VARIABLES or _AZURE: move those into a profile")
	}
	return policy.Open(policyFile)
}

func (f profileFlags) isEmpty() bool {
	entryCount := len(f.AllowCommands) + len(f.AllowPatterns) + len(f.BuildCommands) + len(f.ReadPaths) + len(f.RequestEnvNames)
	return entryCount == 0 && f.Azure == ""
}

func (f profileFlags) buildProfile() (policy.Profile, error) {
	azureAccess, _ := f.resolveAzureAccess()
	profile := policy.Profile{Azure: azureAccess, Patterns: f.AllowPatterns, ReadPaths: f.ReadPaths, Variables: f.RequestEnvNames}
	if azureAccess != policy.AzureNone && !azureAccess.IsEnabled() {
		return profile, fmt.Errorf("AZSHELTER_AZURE must be none, read or full, not %q", f.Azure)
	}
	for _, name := range f.BuildCommands {
		if !slices.Contains(f.AllowCommands, name) && !f.AllowPatterns.hasMatch(name) {
			return profile, fmt.Errorf("AZSHELTER_BUILD_COMMANDS names %q, which ALLOW_COMMANDS does not list", name)
		}
	}
	for _, name := range slices.Concat(f.AllowCommands, f.BuildCommands) {
		profile.Commands = append(profile.Commands, policy.Command{Name: name, Build: slices.Contains(f.BuildCommands, name)})
	}
	return profile, nil
}

// resolveAzureAccess applies the default of --azure. The default depends on the whitelist, so that a configuration
// written for either of the two servers that azshelter replaces does not gain the other's permissions.
func (f profileFlags) resolveAzureAccess() (access policy.AzureAccess, reason string) {
	switch {
	case f.Azure != "":
		return policy.AzureAccess(strings.ToLower(f.Azure)), "AZSHELTER_AZURE is " + f.Azure
	case f.AllowCommands != nil || f.AllowPatterns != nil:
		return policy.AzureNone, "a whitelist is set and AZSHELTER_AZURE=full is not"
	}
	return policy.AzureFull, "no whitelist is set"
}
