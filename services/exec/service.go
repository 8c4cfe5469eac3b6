// Package exec is the gRPC service that runs whitelisted commands and credentialed tools in a sandbox.
//
// This package has only the RPC handlers and the conversion to and from proto. After the admission interceptors, a
// request passes through these steps, in call.go:
//
//  1. Admit: internal/callerstate applies the concurrency limits.
//  2. Validate: internal/authorize checks the request against the caller's effective policy.
//  3. Prepare: internal/call gets the caller's sandboxes from internal/callerstate, and writes the input files.
//  4. Run: internal/call runs the command with internal/runner.
//  5. Format: response.go converts the result or the error.
package exec

import (
	"context"
	"log/slog"
	"sync"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/limits"
	"github.com/azshelter/azshelter/internal/policy"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/services/exec/internal/authorize"
	"github.com/azshelter/azshelter/services/exec/internal/callerstate"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
)

// Config is the operator's configuration, other than the policy.
type Config struct {
	// Admission authenticates callers and provides their profiles.
	Admission *admission.Controller
	// Workspace is the writable directories. The first is the default working directory. Each authenticated caller
	// gets a separate subdirectory of each.
	Workspace []string
	// EphemeralWorkspaces gives every call a new workspace that is deleted afterwards.
	EphemeralWorkspaces bool
	// ProtectedNames are write-protected at the top of each of the local user's Workspace directories.
	// nil means the default list.
	ProtectedNames []string
	// InheritedEnvNames are the service's environment variables that commands inherit.
	InheritedEnvNames []string
	// SecretPaths and TrustedPaths are files of this process. Commands must not be able to change either, or to read
	// SecretPaths.
	SecretPaths, TrustedPaths []string

	Limits limits.CallLimits
	// MaxCalls limits concurrent calls.
	MaxCalls int
	// MaxAzCalls limits concurrent az calls, which need much memory.
	MaxAzCalls int
	// MaxAzForkServers limits how many callers have an az fork server.
	MaxAzForkServers int
	// These limit one call, unless its profile overrides them.
	MaxProcesses                                 int
	MaxMemoryBytes, MaxDiskBytes, MaxOutputBytes int64

	// SandboxOptional lets the local user's commands run unconfined if the sandbox is unavailable.
	SandboxOptional bool
	// MaxLandlockABI is the newest Landlock ABI to use. 0 disables the sandbox.
	MaxLandlockABI int
	Logger         *slog.Logger
}

// Service implements the ExecService of exec.proto.
type Service struct {
	execv1.UnimplementedExecServiceServer
	config  Config
	source  setting.Source
	tools   toolSet
	callers *callerstate.Manager

	// Close cancels shutdownCtx.
	shutdownCtx   context.Context
	beginShutdown context.CancelFunc
	shutdownMu    sync.Mutex // orders inFlight.Add before inFlight.Wait
	inFlight      sync.WaitGroup
	closeOnce     sync.Once
}

// New validates config and probes the sandbox. If the probe fails, the service still starts, and rejects each call
// with the cause.
func New(config Config) (*Service, error) {
	s := &Service{config: config, tools: newToolSet(config)}
	if config.Admission.PolicyFile() != "" {
		s.source = setting.Profile
	}
	callers, err := callerstate.NewManager(callerstate.Config{
		IsAuthRequired:    config.Admission.IsAuthRequired(),
		Source:            s.source,
		Workspace:         config.Workspace,
		ProtectedNames:    config.ProtectedNames,
		InheritedEnvNames: config.InheritedEnvNames,
		SecretPaths:       config.SecretPaths,
		TrustedPaths:      config.TrustedPaths,
		DefaultLimits: authorize.Limits{
			Call: config.Limits,
			Resources: sandbox.Limits{
				ProcessCount: config.MaxProcesses,
				MemoryBytes:  config.MaxMemoryBytes,
				DiskBytes:    config.MaxDiskBytes,
			},
			MaxOutputBytes: config.MaxOutputBytes,
		},
		MaxCalls:        config.MaxCalls,
		Tools:           s.tools.listAll(),
		SandboxOptional: config.SandboxOptional,
		MaxLandlockABI:  config.MaxLandlockABI,
		Logger:          config.Logger,
	}, s.findLocalProfile())
	if err != nil {
		return nil, err
	}
	s.callers = callers
	s.shutdownCtx, s.beginShutdown = context.WithCancel(context.Background())
	return s, nil
}

// Close kills the running commands and waits until they have exited.
func (s *Service) Close() {
	s.closeOnce.Do(func() {
		s.shutdownMu.Lock()
		s.beginShutdown()
		s.shutdownMu.Unlock()
		s.inFlight.Wait()
		s.callers.Close()
	})
}

// beginRPC makes Close wait until the caller calls s.inFlight.Done. It fails if Close has been called.
func (s *Service) beginRPC() error {
	s.shutdownMu.Lock()
	defer s.shutdownMu.Unlock()
	if s.shutdownCtx.Err() != nil {
		return errcode.Stopping.Rejectf("The service is stopping. Try again in a moment.")
	}
	s.inFlight.Add(1)
	return nil
}

func (s *Service) findLocalProfile() *policy.Profile {
	profile, _ := s.config.Admission.Policy().MatchProfile(auth.Local)
	return profile
}
