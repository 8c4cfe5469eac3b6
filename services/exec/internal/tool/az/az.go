// Package az implements [tool.Tool] for the Azure CLI.
//
// Any code that runs in az can use the tunnel, and so the caller's permissions in Azure. The caller's other commands
// share its workspace, so az must load no code from there: not from its working directory, its home, its
// configuration or an extension.
package az

import (
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/azshelter/azshelter/services/exec/internal/tool"
)

const (
	// maxTimeout is long because a job keeps running after the MCP tool call that started it has returned.
	maxTimeout = 24 * time.Hour
	// queueTimeout is longer than for other commands, since even a short az command takes seconds.
	queueTimeout = 10 * time.Second
)

// Config is the operator's configuration for az.
type Config struct {
	// MaxCalls limits concurrent az commands, which need much memory.
	MaxCalls int
	// MaxForkServers limits the fork servers of all callers together.
	MaxForkServers int
	Logger         *slog.Logger
}

// Tool is the Azure CLI.
type Tool struct {
	spec   tool.Spec
	logger *slog.Logger
	// forkServers has one goroutine for each running fork server.
	forkServers errgroup.Group
}

// New returns the tool. It does no I/O.
func New(config Config) *Tool {
	t := &Tool{
		logger: config.Logger,
		spec: tool.Spec{
			Program:          "az",
			RequestField:     "azure_cli",
			DirectorySuffix:  "azure",
			ExecDenialHint:   "Here az starts no other program, and has only the extensions that the operator installed.",
			MaxTimeout:       maxTimeout,
			MaxCalls:         config.MaxCalls,
			MaxCallsVariable: "AZSHELTER_MAX_AZ_CALLS",
			QueueTimeout:     queueTimeout,
		},
	}
	t.forkServers.SetLimit(config.MaxForkServers)
	return t
}

// Spec implements [tool.Tool].
func (t *Tool) Spec() *tool.Spec { return &t.spec }

// Wait implements [tool.Tool].
func (t *Tool) Wait() { _ = t.forkServers.Wait() }
