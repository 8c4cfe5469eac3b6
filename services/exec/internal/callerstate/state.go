package callerstate

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/services/exec/internal/authorize"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/protect"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
	"github.com/azshelter/azshelter/services/exec/internal/tool"
	"github.com/azshelter/azshelter/services/exec/internal/workspace"
)

// idleTimeout is short, since a State has open threads and descriptors and takes only milliseconds to rebuild.
const idleTimeout = time.Minute

// State is what the service caches for one caller. An authenticated caller's files persist after it is evicted.
// Except for those of [callercache.Value], its methods may be called only inside [Manager.WithState].
type State struct {
	manager        *Manager
	caller         *auth.Caller
	toolSemaphores map[tool.Tool]*semaphore.Weighted

	mu     sync.Mutex        // guards the fields below, and the contents of cache
	policy *authorize.Policy // of the latest call
	// baseWorkspace does not include the profile's read paths.
	baseWorkspace *workspace.Workspace
	// cache is nil until a call needs it.
	cache *SandboxCache
}

// acquireState returns the state of caller, which is not evicted until release is called.
func (m *Manager) acquireState(caller *auth.Caller) (_ *State, release func()) {
	return m.states.Acquire(caller.ID, func() *State {
		return &State{manager: m, caller: caller, toolSemaphores: newToolSemaphores(m.config.Tools, m.getMaxCallsPerCaller)}
	})
}

// WithState calls use with the state of caller locked.
func (m *Manager) WithState(caller *auth.Caller, use func(*State) error) error {
	state, release := m.acquireState(caller)
	defer release()
	state.mu.Lock()
	defer state.mu.Unlock()
	return use(state)
}

// ResolvePolicy returns the effective policy of profile, which is cached until the caller's profile changes.
func (m *Manager) ResolvePolicy(caller *auth.Caller, profile *policy.Profile) (resolved *authorize.Policy, err error) {
	err = m.WithState(caller, func(state *State) (err error) {
		if state.policy == nil || state.policy.Profile != profile {
			state.policy, err = authorize.NewPolicy(profile, m.config.DefaultLimits)
		}
		resolved = state.policy
		return err
	})
	return resolved, err
}

// InspectSandboxCache returns the cache that a whitelisted command of caller would use, or the reason why none can
// run. The result is not locked, so only its exported fields may be used.
func (m *Manager) InspectSandboxCache(caller *auth.Caller, policy *authorize.Policy) (cache *SandboxCache, err error) {
	if err := policy.CheckAvailable(m.SandboxSupport()); err != nil {
		return nil, err
	}
	err = m.WithState(caller, func(state *State) (err error) {
		cache, err = state.LoadSandboxCache(policy)
		return err
	})
	return cache, err
}

// LoadSandboxCache returns the cache for policy, and builds it if the current one is for another profile. A failure
// is logged, since only the operator can fix it.
func (s *State) LoadSandboxCache(policy *authorize.Policy) (*SandboxCache, error) {
	if err := s.ensureSandboxCache(policy); err != nil {
		s.manager.config.Logger.Error("rejecting a caller's commands",
			"caller", s.caller.Name, "profile", policy.Profile.Name, "cause", err)
		return nil, errcode.SandboxUnavailable.Rejectf(
			"Commands are rejected until the operator fixes the service's configuration: %v.", err)
	}
	return s.cache, nil
}

// RefreshSandboxCache is [State.LoadSandboxCache], but also rebuilds the cache if software was installed or a
// directory was replaced, since Landlock rules refer to inodes. The check for new software is rate-limited unless one
// of programNames is missing from the catalog.
func (s *State) RefreshSandboxCache(policy *authorize.Policy, programNames []string) (*SandboxCache, error) {
	cache, err := s.LoadSandboxCache(policy)
	if err != nil {
		return nil, err
	}
	isRecreated, err := cache.Workspace.Repair()
	if err != nil {
		s.manager.config.Logger.Warn("could not restore the commands' private HOME and TMPDIR", "cause", err)
	}
	isProgramMissing := slices.ContainsFunc(programNames, func(name string) bool { return cache.Catalog.Programs[name] == nil })
	if !isRecreated && !cache.snapshot.IsStale(isProgramMissing) {
		return cache, nil
	}
	s.replaceSandboxCache(nil)
	return s.LoadSandboxCache(policy)
}

func (s *State) ensureSandboxCache(policy *authorize.Policy) error {
	if s.cache != nil && s.cache.policy.Profile == policy.Profile {
		return nil
	}
	m := s.manager
	callerWorkspace, err := s.openWorkspace(policy.Profile.ReadPaths)
	if err != nil {
		return err
	}
	cache := m.newSandboxCache(policy, callerWorkspace)
	// Authenticated callers must not get the git identity of the service's user.
	if cache.Catalog.HasGit() && s.caller == auth.Local {
		if err := callerWorkspace.PrepareForGit(); err != nil {
			return fmt.Errorf("copying the user's git settings: %w", err)
		}
	}
	// Authenticated callers need no guard, since no program runs their files outside the sandbox.
	if m.store == nil {
		cache.Guard = protect.New(m.config.ProtectedNames, callerWorkspace.Writable, callerWorkspace.WritablePaths())
	}
	if m.config.Source == setting.Profile {
		m.dropUnsafeReadPaths(callerWorkspace, policy.Profile.Name)
	}
	if err := m.checkProtectedPaths(callerWorkspace, cache.Catalog.AllDependencies()); err != nil {
		return err
	}
	s.replaceSandboxCache(cache)
	return nil
}

// openWorkspace returns a copy of the caller's workspace that includes the profile's read paths.
func (s *State) openWorkspace(profileReadPaths []string) (*workspace.Workspace, error) {
	m := s.manager
	readPaths, err := m.resolveReadPaths(profileReadPaths)
	if err != nil {
		return nil, err
	}
	if s.baseWorkspace == nil {
		s.baseWorkspace, err = m.openBaseWorkspace(s.caller, readPaths)
		if err != nil {
			return nil, err
		}
	}
	return s.baseWorkspace.WithReadPaths(readPaths), nil
}

func (m *Manager) resolveReadPaths(configured []string) (paths.Set, error) {
	if m.config.Source == setting.Profile {
		return workspace.ResolveOptionalPaths(configured), nil
	}
	return workspace.ResolveDirectories(setting.ReadPaths.String(), configured)
}

func (m *Manager) openBaseWorkspace(caller *auth.Caller, readPaths paths.Set) (*workspace.Workspace, error) {
	if m.store != nil {
		return m.store.OpenWorkspace(caller)
	}
	localWorkspace, err := workspace.Open(m.config.Workspace, readPaths)
	if err != nil {
		return nil, err
	}
	m.logDroppedEnvNames(localWorkspace.WithReadPaths(readPaths))
	return localWorkspace, nil
}

func (s *State) replaceSandboxCache(cache *SandboxCache) {
	if s.cache != nil {
		s.cache.Close()
	}
	s.cache = cache
}

// ReleaseIdle implements [callercache.Value]. Running commands do not depend on the State. A tool's background
// process prevents eviction, so that the tool's next call starts quickly.
func (s *State) ReleaseIdle(idleTime time.Duration) bool {
	if s.caller == auth.Local || idleTime <= idleTimeout {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cache == nil || !s.cache.hasBackgroundProcess()
}

// Close implements [callercache.Value].
func (s *State) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replaceSandboxCache(nil)
	if s.baseWorkspace != nil && s.caller == auth.Local {
		s.manager.logCleanupError(s.baseWorkspace.Remove())
	}
}
