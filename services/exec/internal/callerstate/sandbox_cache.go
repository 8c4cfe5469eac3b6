package callerstate

import (
	"slices"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/authorize"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/programs"
	"github.com/azshelter/azshelter/services/exec/internal/protect"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
	"github.com/azshelter/azshelter/services/exec/internal/tool"
	"github.com/azshelter/azshelter/services/exec/internal/workspace"
)

// SandboxCache is a workspace, the whitelist as installed at one moment, and the sandboxes built from the two.
// The lock of its [State] guards it, except that an ephemeral cache belongs to one call.
type SandboxCache struct {
	Workspace *workspace.Workspace
	Catalog   *programs.Catalog
	// Guard is nil unless Workspace is the local user's persistent workspace.
	Guard *protect.Guard

	manager     *Manager
	policy      *authorize.Policy
	snapshot    *programs.Snapshot
	profiles    map[sandboxKey]*SandboxProfile
	isEphemeral bool
}

// sandboxKey is the privileges that distinguish one sandbox from another. Stages with equal keys share a sandbox.
type sandboxKey struct {
	isBuild     bool
	canReadProc bool
	// restrictedProgram is the one program with argument rules that may start, if any.
	restrictedProgram *programs.Program
	// egressProgram is the program whose hosts may be reached, if any.
	egressProgram *programs.Program
	// tool, if set, is the only field that is set.
	tool tool.Tool
}

func (m *Manager) newSandboxCache(policy *authorize.Policy, callerWorkspace *workspace.Workspace) *SandboxCache {
	catalog := programs.NewCatalog(policy.Whitelist, m.searchPath, callerWorkspace.Default, callerWorkspace.WritablePaths())
	return &SandboxCache{
		Workspace: callerWorkspace,
		Catalog:   catalog,
		manager:   m,
		policy:    policy,
		snapshot:  catalog.TakeSnapshot(callerWorkspace.ReadablePaths()),
		profiles:  map[sandboxKey]*SandboxProfile{},
	}
}

// CreateEphemeral returns a cache with the same catalog and a new, empty workspace. The caller must close it.
func (c *SandboxCache) CreateEphemeral() (*SandboxCache, error) {
	ephemeralWorkspace, err := c.Workspace.CreateEphemeral()
	if err != nil {
		return nil, errcode.Internal.Rejectf("Could not create an ephemeral workspace: %v.", err)
	}
	return &SandboxCache{
		Workspace:   ephemeralWorkspace,
		Catalog:     c.Catalog,
		manager:     c.manager,
		policy:      c.policy,
		profiles:    map[sandboxKey]*SandboxProfile{},
		isEphemeral: true,
	}, nil
}

// LoadProgramProfile returns the profile for a stage that starts program, and builds it on first use.
func (c *SandboxCache) LoadProgramProfile(program *programs.Program) (*SandboxProfile, error) {
	key := sandboxKey{
		isBuild: program.IsBuild,
		// /proc would show an authenticated caller the arguments of other callers' processes.
		canReadProc: program.ReadsProcesses && c.manager.store == nil,
	}
	if program.HasArgumentRules {
		key.restrictedProgram = program
	}
	if len(program.Hosts) > 0 {
		key.egressProgram = program
	}
	profile, err := c.loadProgramProfile(key)
	if err != nil {
		return nil, newSandboxError(err)
	}
	return profile, nil
}

func (c *SandboxCache) loadProgramProfile(key sandboxKey) (*SandboxProfile, error) {
	if profile := c.profiles[key]; profile != nil {
		return profile, nil
	}
	dependencies := c.Catalog.ListDependencies(key.isBuild, key.restrictedProgram)
	profile := &SandboxProfile{SearchPath: c.Catalog.Path, Rules: c.buildRules(dependencies)}
	profile.Rules.Denied = c.Catalog.ListDeniedPaths(key.restrictedProgram)
	if key.isBuild {
		profile.Rules.Build = true
		profile.SearchPath = c.Catalog.BuildPath
	}
	if key.canReadProc {
		profile.Rules.Read = append(profile.Rules.Read, "/proc")
	}
	profile.env = buildEnv(profile.SearchPath, c.Workspace, dependencies.Env, c.manager.listInheritedEnvNames(c.Workspace))
	if c.manager.SandboxSupport().IsEnabled() {
		if key.egressProgram != nil {
			profile.Hosts = key.egressProgram.Hosts
			profile.enableProxy()
			profile.grantServiceCABundle()
		}
		if err := c.createSandbox(profile); err != nil {
			return nil, err
		}
	}
	c.profiles[key] = profile
	return profile, nil
}

// EnsureToolDirectory returns the configuration directory of credentialedTool, and creates it if it is missing.
// c must not be ephemeral: a call in an ephemeral workspace uses the caller's persistent directory.
func (c *SandboxCache) EnsureToolDirectory(credentialedTool tool.Tool) (string, error) {
	spec := credentialedTool.Spec()
	directory, isCreated, err := c.Workspace.EnsureToolDirectory(spec.DirectorySuffix)
	if err != nil {
		return "", errcode.Internal.Rejectf("Could not create %s's configuration directory: %v.", spec.Program, err)
	}
	if c.Workspace.WritablePaths().CanRedirect(directory) {
		return "", errcode.SandboxUnavailable.Rejectf(
			"%s is rejected because commands could rewrite %s. The operator can narrow %s.",
			spec.Program, directory, setting.Workspace)
	}
	if isCreated {
		c.evictProfile(sandboxKey{tool: credentialedTool}) // Its Landlock rules refer to the deleted directory.
	}
	return directory, nil
}

// LoadToolProfile returns the profile for credentialedTool, and builds it on first use. It grants the workspace and
// configDirectory, and none of the whitelisted programs.
func (c *SandboxCache) LoadToolProfile(credentialedTool tool.Tool, configDirectory string) (*SandboxProfile, error) {
	key := sandboxKey{tool: credentialedTool}
	if profile := c.profiles[key]; profile != nil {
		return profile, nil
	}
	writable := slices.Concat(c.Workspace.WritablePaths(), paths.Set{configDirectory}).RemoveNested()
	installation, err := credentialedTool.Resolve(c.manager.searchPath, writable)
	if err != nil {
		return nil, errcode.CommandNotFound.Rejectf("Failed to create process: %v.", err)
	}
	dependencies := programs.SystemDependencies()
	dependencies.Add(installation.Dependencies())
	if err := c.manager.checkReadProtectedPaths(c.Workspace.Readable, dependencies); err != nil {
		return nil, errcode.SandboxUnavailable.Rejectf("%s is rejected until the operator fixes the service's configuration: %v.",
			credentialedTool.Spec().Program, err)
	}
	profile := &SandboxProfile{
		Rules:        c.buildRules(dependencies),
		Installation: installation,
		env:          withVariables(buildEnv(nil, c.Workspace, nil, nil), installation.BuildEnv(configDirectory)),
	}
	profile.Rules.Write = writable
	profile.enableProxy()
	if err := c.createSandbox(profile); err != nil {
		return nil, newSandboxError(err)
	}
	if !c.isEphemeral {
		profile.launcher = installation.NewLauncher(profile.sandbox, profile.env)
	}
	c.profiles[key] = profile
	return profile, nil
}

// buildRules returns rules that grant the workspace and dependencies.
func (c *SandboxCache) buildRules(dependencies programs.Dependencies) sandbox.Rules {
	return sandbox.Rules{
		Read:         slices.Concat(dependencies.Read, c.Workspace.Readable),
		Write:        c.Workspace.WritablePaths(),
		Execute:      dependencies.Execute,
		Libraries:    dependencies.Libraries,
		SharedMemory: c.Workspace.SharedMemory,
		Guard:        c.Guard,
	}
}

func (c *SandboxCache) createSandbox(profile *SandboxProfile) (err error) {
	profile.sandbox, err = sandbox.New(profile.Rules, c.policy.Limits.Resources, c.manager.SandboxSupport().LandlockABI)
	return err
}

func (c *SandboxCache) hasBackgroundProcess() bool {
	for _, profile := range c.profiles {
		if profile.launcher != nil && profile.launcher.HasBackgroundProcess() {
			return true
		}
	}
	return false
}

func (c *SandboxCache) evictProfile(key sandboxKey) {
	if profile := c.profiles[key]; profile != nil {
		profile.close()
		delete(c.profiles, key)
	}
}

// Close closes the sandboxes, whose open process groups keep working, and deletes an ephemeral workspace.
func (c *SandboxCache) Close() {
	for key := range c.profiles {
		c.evictProfile(key)
	}
	if c.isEphemeral {
		c.manager.logCleanupError(c.Workspace.Remove())
	}
}
