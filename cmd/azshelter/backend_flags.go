package main

import (
	"fmt"
	"os"
	"time"

	"google.golang.org/grpc"

	"github.com/azshelter/azshelter/internal/limits"
	"github.com/azshelter/azshelter/services/cloudshell"
	"github.com/azshelter/azshelter/services/exec"
)

// limitFlags are the per-call limits of both backends.
type limitFlags struct {
	DefaultTimeout positiveInt `env:"AZSHELTER_DEFAULT_TIMEOUT,MCP_SHELL_DEFAULT_TIMEOUT_SECONDS" default:"30" help:"@timeout"`

	MaxTimeout positiveInt `env:"AZSHELTER_MAX_TIMEOUT,MCP_SHELL_MAX_TIMEOUT_SECONDS" default:"300" help:"@max-timeout"`

	OutputLimit positiveInt `env:"AZSHELTER_OUTPUT_LIMIT,MCP_SHELL_OUTPUT_LIMIT_BYTES" default:"131072" help:"@output-limit"`
}

func (f limitFlags) buildCallLimits() limits.CallLimits {
	return limits.CallLimits{
		DefaultTimeout: time.Duration(f.DefaultTimeout) * time.Second,
		MaxTimeout:     time.Duration(f.MaxTimeout) * time.Second,
		OutputBytes:    min(int(f.OutputLimit), limits.MaxOutputBytes),
	}
}

// execFlags configure the exec service.
type execFlags struct {
	Workspace directoryList `placeholder:"DIR:DIR" help:"@workspace"`

	ProtectedPaths relativePathList `placeholder:"NAME,..." help:"@protected-paths"`

	EphemeralWorkspaces bool `name:"throwaway-workspaces" help:"Use an ephemeral workspace for each call."`

	PassVariables stringList `env:"AZSHELTER_PASS_VARIABLES,MCP_SHELL_CHILD_ENV_ALLOWLIST" placeholder:"NAME,..." help:"@env"`

	MaxCalls positiveInt `default:"128" help:"Maximum concurrent commands."`

	MaxAzCalls positiveInt `default:"8" help:"Maximum concurrent sandboxed az commands; each uses about 120 MB."`

	MaxAzForkServers uint16 `name:"max-warm-az" default:"4" help:"Maximum az fork servers, one per caller; 0 disables them."`

	MaxProcesses positiveInt `default:"512" help:"Maximum processes per call."`

	MaxMemoryMiB positiveInt `name:"max-memory-mib" default:"4096" help:"Maximum memory per call."`

	MaxDiskMiB positiveInt `name:"max-disk-mib" default:"8192" help:"Maximum disk usage per call."`

	MaxOutputMiB positiveInt `name:"max-output-mib" default:"1024" help:"Maximum output per call, unless it is streamed."`

	Sandbox string `enum:"required,optional" default:"required" help:"@sandbox"`

	LandlockABI uint8 `default:"255" help:"@landlock-abi"`
}

// startService creates the exec service, and registers it to be closed at shutdown.
func (f execFlags) startService(rt *serverRuntime, callLimits limitFlags) (*exec.Service, error) {
	service, err := exec.New(exec.Config{
		Admission:           rt.admission,
		Workspace:           f.Workspace,
		EphemeralWorkspaces: f.EphemeralWorkspaces,
		ProtectedNames:      f.ProtectedPaths,
		InheritedEnvNames:   f.PassVariables,
		SecretPaths:         rt.secretPaths,
		TrustedPaths:        rt.writeProtectedPaths,
		Limits:              callLimits.buildCallLimits(),
		MaxCalls:            int(f.MaxCalls),
		MaxAzCalls:          int(f.MaxAzCalls),
		MaxAzForkServers:    int(f.MaxAzForkServers),
		MaxProcesses:        int(f.MaxProcesses),
		MaxMemoryBytes:      int64(f.MaxMemoryMiB) << 20,
		MaxDiskBytes:        int64(f.MaxDiskMiB) << 20,
		MaxOutputBytes:      int64(f.MaxOutputMiB) << 20,
		SandboxOptional:     f.Sandbox == "optional",
		MaxLandlockABI:      int(f.LandlockABI),
		Logger:              rt.log,
	})
	if err != nil {
		return nil, err
	}
	rt.AddCloser(service.Close)
	return service, nil
}

// azureFlags configure the cloudshell-session service.
type azureFlags struct {
	AzureCLI string `name:"azure-cli" enum:"cloudshell,sandbox" default:"cloudshell" help:"@azure-cli"`

	Cloud string `enum:"public,usgovernment" default:"public" help:"The Azure cloud: public or usgovernment."`

	TokenAudiences stringList `placeholder:"URL,..." help:"@token-audiences"`
}

// startService creates the cloudshell-session service, and registers it to be closed at shutdown. execConn is nil if
// the exec service is disabled.
func (f azureFlags) startService(
	rt *serverRuntime, callLimits limitFlags, profile profileFlags, execConn grpc.ClientConnInterface,
) (*cloudshell.Service, error) {
	config := cloudshell.Config{
		Admission:          rt.admission,
		Limits:             callLimits.buildCallLimits(),
		Cloud:              f.Cloud,
		TokenAudiences:     f.TokenAudiences,
		Logger:             rt.log,
		ClientID:           os.Getenv("AZURE_CLIENT_ID"),
		FederatedTokenFile: os.Getenv("AZURE_FEDERATED_TOKEN_FILE"),
		SandboxedCLI:       f.AzureCLI == "sandbox",
		Exec:               execConn,
	}
	if rt.admission.PolicyFile() == "" {
		config.DisabledReason = fmt.Sprintf("The Azure tools are %s.", describeAzureAccess(rt, profile))
	}
	service, err := cloudshell.New(config)
	if err != nil {
		return nil, err
	}
	rt.AddCloser(service.Close)
	return service, nil
}

// describeAzureAccess returns whether the Azure tools are enabled, and the reason.
func describeAzureAccess(rt *serverRuntime, profile profileFlags) string {
	if rt.admission.PolicyFile() != "" {
		return "set by each caller's profile"
	}
	access, reason := profile.resolveAzureAccess()
	if access.IsEnabled() {
		return "on, since " + reason
	}
	return "off, since " + reason
}
