// Package callerstate caches what exec needs for each caller, and limits concurrent calls.
//
// A [Manager] has one [State] for each active caller. A State has the caller's effective policy, workspace and
// [SandboxCache]. A SandboxCache has the whitelist as installed at one moment, and one [SandboxProfile] for each set
// of privileges that a call has needed.
package callerstate

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/callercache"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/services/exec/internal/authorize"
	"github.com/azshelter/azshelter/services/exec/internal/programs"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
	"github.com/azshelter/azshelter/services/exec/internal/tool"
	"github.com/azshelter/azshelter/services/exec/internal/workspace"
)

// Config is the configuration of a [Manager]. exec.Config documents the fields that have the same name there.
type Config struct {
	IsAuthRequired bool
	// Source is where the profiles come from.
	Source setting.Source

	Workspace         []string
	ProtectedNames    []string
	InheritedEnvNames []string
	SecretPaths       []string
	TrustedPaths      []string

	// DefaultLimits applies where a profile sets no limit.
	DefaultLimits authorize.Limits
	MaxCalls      int
	Tools         []tool.Tool

	SandboxOptional bool
	MaxLandlockABI  int
	Logger          *slog.Logger
}

// Manager is safe for concurrent use.
type Manager struct {
	config Config
	// searchPath is the service's original PATH, in which whitelisted programs are looked up.
	searchPath programs.SearchPath
	// processPath is the PATH of the service's own subprocesses: see sanitizeProcessPath.
	processPath programs.SearchPath

	probeOnce sync.Once
	support   atomic.Pointer[authorize.SandboxSupport]

	// store is nil unless authentication is required.
	store  *workspace.Store
	states *callercache.Cache[*State]

	callSemaphore  *semaphore.Weighted
	toolSemaphores map[tool.Tool]*semaphore.Weighted

	// staleCleanup runs in the background, so that a large tree does not delay start-up.
	staleCleanup sync.WaitGroup
}

// NewManager validates config and probes the sandbox. A failed probe is not an error: see [Manager.SandboxSupport].
// localProfile is the profile of [auth.Local], and may be nil if config.IsAuthRequired.
//
// NewManager removes the directories that commands can write from the process's PATH.
func NewManager(config Config, localProfile *policy.Profile) (*Manager, error) {
	m := &Manager{
		config:         config,
		searchPath:     programs.ServiceSearchPath(),
		states:         callercache.New[*State](),
		callSemaphore:  semaphore.NewWeighted(int64(config.MaxCalls)),
		toolSemaphores: newToolSemaphores(config.Tools, func(spec *tool.Spec) int { return spec.MaxCalls }),
	}
	m.support.Store(&authorize.SandboxSupport{IsOptional: config.SandboxOptional, IsAuthRequired: config.IsAuthRequired})
	var err error
	if config.IsAuthRequired {
		err = m.openStore()
	} else {
		err = m.initLocalState(localProfile)
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	m.staleCleanup.Go(m.removeStaleDirectories)
	return m, nil
}

func (m *Manager) openStore() error {
	m.ProbeSandbox()
	store, err := workspace.OpenStore(m.config.Workspace)
	if err != nil {
		return err
	}
	m.store = store
	if err := m.checkWriteProtectedPaths(store.Roots); err != nil {
		return err
	}
	return m.sanitizeProcessPath(store.Roots)
}

// initLocalState builds the local user's default sandbox, so that an invalid setting is a start-up error and the
// first call is fast. A user who has no whitelist may never need a sandbox, so that case skips the probe.
func (m *Manager) initLocalState(profile *policy.Profile) error {
	mayHaveWhitelist := m.config.Source == setting.Profile || len(profile.Commands)+len(profile.Patterns) > 0
	if mayHaveWhitelist {
		m.ProbeSandbox()
	}
	support := m.SandboxSupport()
	if support.CheckAvailable() == nil && (mayHaveWhitelist || m.hasToolAccess(profile)) {
		if err := m.sanitizeProcessPath(workspace.PredictWritablePaths(m.config.Workspace)); err != nil {
			return err
		}
	}
	if !mayHaveWhitelist {
		return nil
	}
	effectivePolicy, err := m.ResolvePolicy(auth.Local, profile)
	if err != nil {
		return err
	}
	if effectivePolicy.CheckAvailable(support) != nil {
		return nil // Each call reports the reason.
	}
	return m.WithState(auth.Local, func(state *State) error {
		if err := state.ensureSandboxCache(effectivePolicy); err != nil {
			return err
		}
		_, err := state.cache.loadProgramProfile(sandboxKey{})
		return err
	})
}

func (m *Manager) hasToolAccess(profile *policy.Profile) bool {
	return slices.ContainsFunc(m.config.Tools, func(candidate tool.Tool) bool {
		_, err := candidate.Authorize(profile)
		return err == nil
	})
}

// ProbeSandbox tests the sandbox, unless that has been done.
func (m *Manager) ProbeSandbox() {
	m.probeOnce.Do(func() {
		support := m.SandboxSupport()
		abi, err := sandbox.Probe(m.config.MaxLandlockABI)
		if err == nil {
			support.LandlockABI = abi
		}
		support.ProbeErr = err
		m.support.Store(&support)
	})
}

// SandboxSupport returns the result of [Manager.ProbeSandbox].
func (m *Manager) SandboxSupport() authorize.SandboxSupport { return *m.support.Load() }

// Store returns the workspaces of authenticated callers, or nil if authentication is not required.
func (m *Manager) Store() *workspace.Store { return m.store }

// Close releases every caller's state and deletes the temporary directories. No call may be running.
func (m *Manager) Close() {
	m.states.Close()
	for _, registered := range m.config.Tools {
		registered.Wait()
	}
	m.staleCleanup.Wait()
	if m.store != nil {
		m.logCleanupError(m.store.Remove())
	}
}

func (m *Manager) removeStaleDirectories() {
	m.logCleanupError(workspace.RemoveStaleServerDirectories(m.config.Workspace))
	if m.store != nil {
		m.logCleanupError(m.store.RemoveStaleCallDirectories())
	}
}

func (m *Manager) logCleanupError(err error) {
	if err != nil {
		m.config.Logger.Warn("could not delete temporary files", "cause", err)
	}
}
