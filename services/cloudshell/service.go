// Package cloudshell is the cloudshell-session service. It runs each command as a job in the caller's Azure
// Cloud Shell, or runs az in the exec service's sandbox, and it owns every Azure credential.
//
// This package contains the gRPC handlers, which validate requests and convert to and from proto messages.
// The packages under internal do the rest:
//
//	dispatch     authorizes a call, selects its tokens and its job backend, and fills in its audit record
//	callerstate  the state of one caller, and its expiry
//	shell        the Cloud Shell backend, with its console API client and its driver
//	toolrunner   the sandbox backend: one exec stream and one gateway session, as a job
//	gateway      the proxy that authorizes a sandboxed tool's requests to Azure, and adds the token
//	azure        cloud endpoints, credentials, and the Resource Manager client
//	diagnose     the checks of `azshelter doctor`
//	errcode      the typed errors that all of them return
package cloudshell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"google.golang.org/grpc"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/doctor"
	"github.com/azshelter/azshelter/internal/limits"
	cloudshellv1 "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/credential"
	"github.com/azshelter/azshelter/services/cloudshell/internal/diagnose"
	"github.com/azshelter/azshelter/services/cloudshell/internal/dispatch"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/timing"
)

// Config is the operator's configuration of the service.
type Config struct {
	// Admission authenticates callers and selects their profile, which sets their Azure access.
	Admission *admission.Controller
	// DisabledReason is the message for a caller without Azure access. It is set if the profile comes from flags.
	DisabledReason string
	Limits         limits.CallLimits
	// Cloud is "public" (or empty) or "usgovernment".
	Cloud string
	// TokenAudiences are the resources for which commands in Cloud Shell may get a token. Nil selects the default list.
	TokenAudiences []string
	// SandboxedCLI runs every caller's az in Exec. For a read-only caller, az always runs there.
	SandboxedCLI bool
	// Exec is the connection to the exec service, or nil if that service is disabled.
	Exec grpc.ClientConnInterface
	// Logger may be nil, which disables logging.
	Logger *slog.Logger

	// Credential is the process's own credential. Nil selects DefaultAzureCredential, which is built on first use.
	Credential azcore.TokenCredential
	// ClientID and FederatedTokenFile are the workload identity for the on-behalf-of flow.
	// Unless both are set, callers must supply their tokens in the Azure-Token header.
	ClientID, FederatedTokenFile string
	// Transport sends all requests to Azure. Nil selects one that uses HTTPS_PROXY, NO_PROXY and SSL_CERT_FILE.
	Transport *http.Transport
}

// Service implements CloudShellService.
type Service struct {
	cloudshellv1.UnimplementedCloudShellServiceServer
	admission  *admission.Controller
	limits     limits.CallLimits
	dispatcher *dispatch.Dispatcher
}

// New returns a Service, which must be closed. It uses neither the network nor a credential.
func New(config Config) (*Service, error) {
	return newService(config, timing.Default())
}

func newService(config Config, timings timing.Timing) (*Service, error) {
	azureCloud, err := cloud.Lookup(config.Cloud)
	if err != nil {
		return nil, err
	}
	config.Limits.OutputBytes = cmp.Or(config.Limits.OutputBytes, limits.DefaultOutputBytes)
	if config.Limits.OutputBytes < 0 || config.Limits.OutputBytes > limits.MaxOutputBytes {
		return nil, fmt.Errorf("the output limit must be from 1 to %d bytes", limits.MaxOutputBytes)
	}
	if config.SandboxedCLI && config.Exec == nil {
		return nil, errors.New("az cannot run in the sandbox while the exec service is disabled")
	}
	transport := cmp.Or(config.Transport, cloud.DefaultTransport())
	entraClient := cloud.NewClient(transport)
	dispatcher := dispatch.New(dispatch.Config{
		Admission:      config.Admission,
		DisabledReason: config.DisabledReason,
		TokenAudiences: config.TokenAudiences,
		SandboxedCLI:   config.SandboxedCLI,
		Exec:           config.Exec,
		Transport:      transport,
		Logger:         cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		Cloud:          azureCloud,
		Timing:         timings,
		OutputLimit:    int64(config.Limits.OutputBytes),
		ProcessTokens:  credential.NewDefaultProvider(config.Credential, azureCloud, entraClient),
		Application: credential.Application{
			ClientID:  config.ClientID,
			TokenFile: config.FederatedTokenFile,
			Cloud:     azureCloud,
			HTTP:      entraClient,
		},
		ToStatusError: toStatusError,
	})
	return &Service{admission: config.Admission, limits: config.Limits, dispatcher: dispatcher}, nil
}

// Close interrupts all calls and closes all connections. Jobs in Cloud Shell keep running, and jobs in the sandbox
// are killed.
func (s *Service) Close() { s.dispatcher.Close() }

// Diagnose checks each step from authentication to running az, and stops at the first failure.
// If shouldOnboard is true, it creates Cloud Shell settings for a user who has none.
func (s *Service) Diagnose(ctx context.Context, shouldOnboard bool) iter.Seq[doctor.Check] {
	return diagnose.RunChecks(ctx, s.admission, s.dispatcher, shouldOnboard)
}
