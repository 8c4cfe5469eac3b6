// Package dispatch authorizes an admitted call, selects its Azure tokens, and sends it to a job backend:
// Cloud Shell (package shell) or the exec service's sandbox (package toolrunner).
//
// To add a backend, implement [jobs.Backend], store it in [callerstate.State], and add it to Call.selectBackend
// and [Call.ListJobs].
package dispatch

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/callercache"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/credential"
	"github.com/azshelter/azshelter/services/cloudshell/internal/callerstate"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/gateway"
	"github.com/azshelter/azshelter/services/cloudshell/internal/gateway/armroute"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/console"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/timing"
	"github.com/azshelter/azshelter/services/cloudshell/internal/toolrunner"
)

const azureTokenHeader = "azure-token"

// Config contains the parameters of [New]. cloudshell.Config documents the fields that have the same name there.
type Config struct {
	Admission      *admission.Controller
	DisabledReason string
	TokenAudiences []string
	SandboxedCLI   bool
	Exec           grpc.ClientConnInterface
	Transport      *http.Transport
	Logger         *slog.Logger

	Cloud  cloud.Cloud
	Timing timing.Timing
	// OutputLimit is the maximum number of bytes of each stream in a result.
	OutputLimit int64
	// ProcessTokens provides the tokens of the process's own credential.
	ProcessTokens credential.TokenProvider
	// Application exchanges a caller's bearer token for Azure tokens.
	Application credential.Application
	// ToStatusError converts the error of a job that finishes after its call, for the job's audit record.
	ToStatusError func(error) error
}

// Dispatcher owns the gateway and the state of all callers. It is safe for concurrent use.
type Dispatcher struct {
	config       Config
	gateway      *gateway.Gateway
	callerConfig callerstate.Config
	callers      *callercache.Cache[*callerstate.State]

	mu       sync.RWMutex // guards isClosed, and prevents callers.Acquire after it is set
	isClosed bool
}

// New returns a Dispatcher, which must be closed. It uses neither the network nor a credential.
func New(config Config) *Dispatcher {
	azureGateway := gateway.New(armroute.New(config.Cloud, config.Transport), armroute.NewTokenEndpoint(config.Cloud))
	return &Dispatcher{
		config:  config,
		gateway: azureGateway,
		callerConfig: callerstate.Config{
			Console: console.Config{
				Cloud:     config.Cloud,
				Transport: config.Transport,
				Audiences: config.TokenAudiences,
				Timing:    config.Timing,
				Logger:    config.Logger,
			},
			ToolRunner: toolrunner.New(toolrunner.Config{
				Exec:           config.Exec,
				Gateway:        azureGateway,
				Cloud:          config.Cloud,
				OutputLimit:    config.OutputLimit,
				FinishedJobTTL: config.Timing.MaxJobRetention,
			}),
			SessionCopyQuota: shell.NewSessionCopyQuota(),
			OutputLimit:      config.OutputLimit,
		},
		callers: callercache.New[*callerstate.State](),
	}
}

// Close closes the state of all callers and all connections. Later calls have no effect.
func (d *Dispatcher) Close() {
	d.mu.Lock()
	wasClosed := d.isClosed
	d.isClosed = true
	d.mu.Unlock()
	if !wasClosed {
		d.callers.Close()
		d.gateway.Close()
		d.config.Transport.CloseIdleConnections()
	}
}

// CallerCount returns the number of callers that have state.
func (d *Dispatcher) CallerCount() int { return d.callers.Len() }

// GetUnavailableReason returns why profile has no Azure tools, or "" if it has them.
func (d *Dispatcher) GetUnavailableReason(profile *policy.Profile) string {
	switch {
	case profile.Azure.IsEnabled():
		return ""
	case d.config.DisabledReason != "":
		return d.config.DisabledReason
	}
	return fmt.Sprintf("Your profile, %q, has no Azure access. Ask the operator to grant it.", profile.Name)
}

// UsesSandbox reports whether az runs in the exec service for profile, rather than in Cloud Shell.
func (d *Dispatcher) UsesSandbox(profile *policy.Profile) bool {
	return d.config.SandboxedCLI || profile.Azure == policy.AzureRead || usesServiceIdentity(profile)
}

func usesServiceIdentity(profile *policy.Profile) bool { return profile.AzureIdentity == "service" }

// NewCall checks that the caller has Azure access, and prevents the eviction of its state until release is called.
// It reads the caller's Azure tokens from the gRPC metadata of ctx.
func (d *Dispatcher) NewCall(ctx context.Context, admitted *admission.Call) (_ *Call, release func(), err error) {
	if reason := d.GetUnavailableReason(admitted.Profile); reason != "" {
		return nil, nil, errcode.AzureNotAllowed.Rejectf("%s", reason)
	}
	d.mu.RLock()
	defer d.mu.RUnlock()
	if d.isClosed {
		return nil, nil, errcode.ErrStopping
	}
	// The key includes AzureUser so that an API key reassigned to another Azure user does not inherit a terminal.
	key := admitted.Caller.ID + " " + admitted.Caller.AzureUser
	state, release := d.callers.Acquire(key, func() *callerstate.State { return callerstate.New(d.callerConfig) })
	call := &Call{Call: admitted, dispatcher: d, state: state}
	if admitted.Caller != auth.Local {
		headers := metadata.ValueFromIncomingContext(ctx, azureTokenHeader)
		call.credential, call.credentialErr = d.config.Application.ParseCallerTokens(
			admitted.Principal, headers, &state.OnBehalfOfCache)
	}
	return call, release, nil
}
