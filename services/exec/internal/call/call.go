// Package call prepares and runs one validated request.
//
// [Call.Prepare] resolves the programs, opens their sandboxes, checks the request's paths and writes its input files,
// so that nothing is rejected after a program has started. [Call.Run] runs the programs and returns a [Result].
package call

import (
	"context"
	"os"

	"github.com/azshelter/azshelter/services/exec/internal/authorize"
	"github.com/azshelter/azshelter/services/exec/internal/callerstate"
	"github.com/azshelter/azshelter/services/exec/internal/egress"
	"github.com/azshelter/azshelter/services/exec/internal/runner"
	"github.com/azshelter/azshelter/services/exec/internal/workspace"
)

// Call is one execution of a plan. Only Context and Cancel are safe for concurrent use.
type Call struct {
	plan   *authorize.Plan
	ctx    context.Context
	cancel context.CancelCauseFunc

	// Prepare sets the fields below.
	support authorize.SandboxSupport
	command runner.Command
	// profiles[i] is the sandbox profile of command.Groups[i].
	profiles []*callerstate.SandboxProfile
	proxies  []*egress.Proxy
	files    workspace.Files
	// ephemeralCache and caBundlePath, if set, are deleted by Close.
	ephemeralCache *callerstate.SandboxCache
	caBundlePath   string
}

// New returns a call for plan, which is killed if ctx ends. The caller must close it.
func New(ctx context.Context, plan *authorize.Plan) *Call {
	c := &Call{plan: plan, command: runner.Command{
		CommandList:      plan.CommandList,
		Programs:         map[string]runner.Program{},
		MaxDeferredBytes: plan.Policy.Limits.Resources.DiskBytes,
	}}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	return c
}

// Context ends when the call is cancelled or closed. [context.Cause] returns the reason.
func (c *Call) Context() context.Context { return c.ctx }

// Cancel kills the command. If cause is a [sandbox.LimitError], Run reports it in its result.
func (c *Call) Cancel(cause error) { c.cancel(cause) }

// Directory returns the working directory, or "" if Prepare has not resolved it.
func (c *Call) Directory() string { return c.command.Directory }

// Close releases what Prepare acquired, whether or not Prepare succeeded or Run was called.
func (c *Call) Close() {
	for _, group := range c.command.Groups {
		group.Close()
	}
	c.cancel(nil)
	if c.ephemeralCache != nil {
		c.ephemeralCache.Close()
	}
	if c.caBundlePath != "" {
		_ = os.Remove(c.caBundlePath) // The tool may have deleted it.
	}
}
