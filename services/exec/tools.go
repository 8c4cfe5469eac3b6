package exec

import (
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/services/exec/internal/tool"
	"github.com/azshelter/azshelter/services/exec/internal/tool/az"
)

// toolSet is the credentialed tools. This file is the only one that names an implementation of [tool.Tool].
type toolSet struct {
	azureCLI tool.Tool
}

func newToolSet(config Config) toolSet {
	return toolSet{
		azureCLI: az.New(az.Config{MaxCalls: config.MaxAzCalls, MaxForkServers: config.MaxAzForkServers, Logger: config.Logger}),
	}
}

func (t toolSet) listAll() []tool.Tool { return []tool.Tool{t.azureCLI} }

// selectTool returns the tool that message selects, or nil, and its credentials.
func (t toolSet) selectTool(message *execv1.RunRequest) (tool.Tool, tool.Credentials) {
	if azureCLI := message.GetAzureCli(); azureCLI != nil {
		return t.azureCLI, tool.Credentials{
			CABundle: azureCLI.GetAuthorities(),
			Files:    azureCLI.GetFiles(),
			Env:      azureCLI.GetVariables(),
		}
	}
	return nil, tool.Credentials{}
}
