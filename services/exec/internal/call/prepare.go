package call

import (
	"net"
	"slices"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/services/exec/internal/authorize"
	"github.com/azshelter/azshelter/services/exec/internal/callerstate"
	"github.com/azshelter/azshelter/services/exec/internal/cmdline"
	"github.com/azshelter/azshelter/services/exec/internal/egress"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/programs"
	"github.com/azshelter/azshelter/services/exec/internal/runner"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox"
)

// Prepare acquires everything that the call needs from the state of caller.
func (c *Call) Prepare(callers *callerstate.Manager, caller *auth.Caller) error {
	c.support = callers.SandboxSupport()
	resolve := c.resolvePrograms
	if c.plan.Request.Tool != nil {
		resolve = c.resolveTool
	}
	var cache *callerstate.SandboxCache
	err := callers.WithState(caller, func(state *callerstate.State) (err error) {
		cache, err = resolve(state)
		return err
	})
	if err != nil {
		return err
	}
	// cache.Workspace and cache.Guard never change, so the file system checks run without the caller's lock.
	c.command.Directory, err = cache.Workspace.ResolveDirectory(c.plan.Request.Directory)
	if err != nil {
		return err
	}
	cache.Guard.BeginCall()
	c.files = c.buildFiles(cache)
	if err := c.plan.ValidatePaths(c.files); err != nil {
		return err
	}
	return c.writeInputFiles()
}

// resolvePrograms finds each stage's program and opens its process group. It returns the cache that it used.
func (c *Call) resolvePrograms(state *callerstate.State) (*callerstate.SandboxCache, error) {
	var names []string
	for stage := range c.plan.CommandList.Stages() {
		if !slices.Contains(names, stage.Args[0]) {
			names = append(names, stage.Args[0])
		}
	}
	cache, err := state.RefreshSandboxCache(c.plan.Policy, names)
	if err != nil {
		return nil, err
	}
	resolved := make([]*programs.Program, len(names))
	for i, name := range names {
		resolved[i], err = authorize.FindProgram(cache.Catalog, name, c.support)
		if err != nil {
			return nil, err
		}
	}
	cache, err = c.selectSandboxCache(cache)
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		profile, err := cache.LoadProgramProfile(resolved[i])
		if err != nil {
			return nil, err
		}
		group, err := c.openGroup(profile)
		if err != nil {
			return nil, err
		}
		path := resolved[i].Path
		if programs.IsPath(name) {
			path = name // It is relative to the request's directory.
		}
		c.command.Programs[name] = runner.Program{Path: path, Env: profile.BuildEnv(c.plan.Request.Env, ""), Group: group}
	}
	return cache, nil
}

// resolveTool is resolvePrograms for a credentialed tool, which it also configures with the request's credentials.
func (c *Call) resolveTool(state *callerstate.State) (*callerstate.SandboxCache, error) {
	request := c.plan.Request
	cache, err := state.RefreshSandboxCache(c.plan.Policy, nil)
	if err != nil {
		return nil, err
	}
	configDirectory, err := cache.EnsureToolDirectory(request.Tool)
	if err != nil {
		return nil, err
	}
	cache, err = c.selectSandboxCache(cache)
	if err != nil {
		return nil, err
	}
	profile, err := cache.LoadToolProfile(request.Tool, configDirectory)
	if err != nil {
		return nil, err
	}
	c.caBundlePath, err = profile.Installation.Configure(configDirectory, request.Credentials)
	if err != nil {
		return nil, errcode.Internal.Rejectf("Could not configure %s's credentials: %v.", request.Tool.Spec().Program, err)
	}
	group, err := c.openGroup(profile)
	if err != nil {
		return nil, err
	}
	args := profile.Installation.BuildCommand(request.Args[1:])
	c.command.CommandList = cmdline.CommandList{{After: cmdline.Sequence, Stages: []cmdline.Stage{{Args: args}}}}
	c.command.Programs[args[0]] = runner.Program{
		Path:  args[0],
		Env:   profile.BuildEnv(request.Credentials.Env, c.caBundlePath),
		Group: group,
	}
	return cache, nil
}

// selectSandboxCache returns the caller's cache, or a new ephemeral one if the request needs that.
func (c *Call) selectSandboxCache(callerCache *callerstate.SandboxCache) (_ *callerstate.SandboxCache, err error) {
	if !c.plan.Request.IsEphemeral {
		return callerCache, nil
	}
	c.ephemeralCache, err = callerCache.CreateEphemeral()
	return c.ephemeralCache, err
}

// openGroup returns the call's one process group for profile, and opens it on first use.
func (c *Call) openGroup(profile *callerstate.SandboxProfile) (process.Group, error) {
	if i := slices.Index(c.profiles, profile); i >= 0 {
		return process.WithTracing(c.ctx, c.command.Groups[i]), nil
	}
	group, err := profile.OpenGroup(c.cancel, c.createProxy(profile))
	if err != nil {
		return nil, err
	}
	c.profiles = append(c.profiles, profile)
	c.command.Groups = append(c.command.Groups, group)
	return process.WithTracing(c.ctx, group), nil
}

// createProxy returns the handler for the outbound connections of profile, or nil if it has no network access.
func (c *Call) createProxy(profile *callerstate.SandboxProfile) sandbox.Proxy {
	if c.plan.Request.Tool != nil {
		return c.plan.Request.Tunnel
	}
	if len(profile.Hosts) == 0 {
		return nil
	}
	proxy := egress.New(profile.Hosts)
	c.proxies = append(c.proxies, proxy)
	return func(conn net.Conn) { proxy.Serve(c.ctx, conn) }
}
