// Package callerstate contains what the service stores for one caller between calls, and decides when it expires.
package callerstate

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/credential"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/console"
	"github.com/azshelter/azshelter/services/cloudshell/internal/toolrunner"
)

// sessionCopyTTL is how long the session copies of an idle caller are retained.
const sessionCopyTTL = 7 * 24 * time.Hour

// Config contains the parameters of [New], which are the same for all callers.
type Config struct {
	// Console configures each caller's client. New sets its Tokens.
	Console    console.Config
	ToolRunner *toolrunner.Runner
	// SessionCopyQuota is from [shell.NewSessionCopyQuota].
	SessionCopyQuota *semaphore.Weighted
	// OutputLimit is the maximum number of bytes of each stream in a result.
	OutputLimit int64
}

// State is one caller's state. It is a value of a callercache.Cache.
type State struct {
	OnBehalfOfCache credential.OnBehalfOfCache
	// ShellTokens authenticates Console. It is the process's own credential only for the local user.
	ShellTokens credential.SwappableProvider
	Console     *console.Client
	Shell       *shell.Shell
	SandboxJobs *toolrunner.CallerJobs

	armAudience string
	idleTimeout time.Duration
}

// New returns a State, which must be closed. It does not block.
func New(config Config) *State {
	s := &State{
		SandboxJobs: config.ToolRunner.NewCallerJobs(),
		armAudience: config.Console.Cloud.ARMAudience,
		idleTimeout: config.Console.Timing.IdleTimeout,
	}
	config.Console.Tokens = &s.ShellTokens
	s.Console = console.NewClient(config.Console)
	s.Shell = shell.New(shell.Config{
		Console:          s.Console,
		GetOwner:         s.getShellOwner,
		SessionCopyQuota: config.SessionCopyQuota,
		OutputLimit:      config.OutputLimit,
		Timing:           config.Console.Timing,
		Logger:           config.Console.Logger,
	})
	return s
}

func (s *State) getShellOwner(ctx context.Context) (shell.Owner, error) {
	token, err := s.ShellTokens.GetToken(ctx, s.armAudience)
	// Azure rejects a token that lacks these claims.
	claims, _ := credential.ParseUnverifiedClaims(token)
	return shell.Owner{TenantID: claims.Tenant, ObjectID: claims.ObjectID}, err
}

// ReleaseIdle implements callercache.Value. It deletes the caller's tokens as soon as the shell is idle, and permits
// eviction once there are no sandbox jobs and no unexpired session copies.
func (s *State) ReleaseIdle(idleTime time.Duration) (canEvict bool) {
	hasNoSandboxJobs := s.SandboxJobs.DeleteExpired()
	if idleTime < s.idleTimeout || !s.Shell.ReleaseIdle() {
		return false
	}
	s.ShellTokens.Clear()
	s.OnBehalfOfCache.Clear()
	return hasNoSandboxJobs && (idleTime > sessionCopyTTL || !s.Shell.HasSessionState())
}

// Close implements callercache.Value.
func (s *State) Close() {
	s.SandboxJobs.Close()
	s.Shell.Close()
}
