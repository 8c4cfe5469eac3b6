package tools

import (
	"context"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/internal/rpc"
	cloudshellv1 "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
)

// Capabilities are the backends' Describe responses for one caller. A field is nil if that backend did not respond.
// Its tools are still listed, because clients cache the list for longer than a backend takes to restart.
type Capabilities struct {
	Exec       *execv1.DescribeResponse
	CloudShell *cloudshellv1.DescribeResponse
}

// GetCapabilities calls Describe on both backends concurrently.
func (b Backends) GetCapabilities(ctx context.Context) Capabilities {
	// This overrides --backend-wait, so that one restarting backend does not delay the listing of the other's tools.
	connectTimeout := rpc.ConnectTimeout{Duration: rpc.DefaultConnectTimeout}
	var capabilities Capabilities
	var wg sync.WaitGroup
	wg.Go(func() {
		capabilities.Exec, _ = b.Exec.Describe(ctx, &execv1.DescribeRequest{}, connectTimeout)
	})
	wg.Go(func() {
		capabilities.CloudShell, _ = b.CloudShell.Describe(ctx, &cloudshellv1.DescribeRequest{}, connectTimeout)
	})
	wg.Wait()
	return capabilities
}

// WithPolicyFallback disables the tools of a backend that did not respond, where the front's own configuration
// (canRunCommands and azureAccess) shows that the caller cannot use them.
func (c Capabilities) WithPolicyFallback(canRunCommands bool, azureAccess policy.AzureAccess) Capabilities {
	if c.Exec == nil && !canRunCommands {
		c.Exec = &execv1.DescribeResponse{}
	}
	if c.CloudShell == nil {
		switch {
		case !azureAccess.IsEnabled():
			c.CloudShell = &cloudshellv1.DescribeResponse{UnavailableReason: "The Azure tools are off."}
		case azureAccess == policy.AzureRead:
			c.CloudShell = &cloudshellv1.DescribeResponse{ReadOnly: true, SandboxedCli: true}
		}
	}
	return c
}

// ListTools returns the definitions of the enabled tools.
func (c Capabilities) ListTools() []*mcp.Tool {
	definitions := []*mcp.Tool{}
	for _, tool := range All {
		if tool.isEnabled(c) {
			definitions = append(definitions, tool.BuildDefinition(c))
		}
	}
	return definitions
}

// HasAzure reports whether the caller has read or full Azure access.
func (c Capabilities) HasAzure() bool {
	return c.CloudShell.GetUnavailableReason() == ""
}

func (c Capabilities) hasCloudShell() bool {
	return c.HasAzure() && !c.CloudShell.GetReadOnly()
}

func (c Capabilities) canRunCommands() bool {
	return c.Exec == nil || len(c.Exec.GetCommands()) > 0 || len(c.Exec.GetPatterns()) > 0
}
