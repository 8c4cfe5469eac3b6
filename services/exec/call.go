package exec

import (
	"cmp"
	"context"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/panics"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/services/exec/internal/authorize"
	"github.com/azshelter/azshelter/services/exec/internal/call"
	"github.com/azshelter/azshelter/services/exec/internal/callerstate"
)

// rpcCall is the state of one Run or Stream RPC.
type rpcCall struct {
	service *Service
	// admitted has the caller, the profile and the audit record.
	admitted    *admission.Call
	reservation callerstate.Reservation
	plan        *authorize.Plan
	execution   *call.Call
}

// prepareCall admits, validates and prepares request. If it succeeds, the caller must call [rpcCall.run].
func (s *Service) prepareCall(ctx context.Context, request *authorize.Request) (*rpcCall, error) {
	c := &rpcCall{service: s, admitted: admission.FromContext(ctx)}
	if err := s.beginRPC(); err != nil {
		return nil, s.convertError(err, c.admitted.Caller)
	}
	c.admitted.Detach()
	if err := c.prepare(ctx, request); err != nil {
		err = s.convertError(err, c.admitted.Caller)
		c.finish(err)
		return nil, err
	}
	return c, nil
}

// prepare returns a panic as an error, so that prepareCall releases the call's resources.
func (c *rpcCall) prepare(ctx context.Context, request *authorize.Request) (err error) {
	defer panics.Recover(c.service.config.Logger, &err)
	callers := c.service.callers
	caller := c.admitted.Caller

	c.reservation, err = callers.Reserve(ctx, caller, request.Tool)
	if err != nil {
		return err
	}
	if request.Tool != nil {
		callers.ProbeSandbox() // Start-up skips the probe if there is no whitelist.
	}

	effectivePolicy, err := callers.ResolvePolicy(caller, c.admitted.Profile)
	if err != nil {
		return err
	}
	c.plan, err = authorize.Validate(request, effectivePolicy, callers.SandboxSupport())
	if err != nil {
		return err
	}

	c.execution = call.New(ctx, c.plan)
	err = c.execution.Prepare(callers, caller)
	c.admitted.Record.Directory = cmp.Or(c.execution.Directory(), c.admitted.Record.Directory)
	return err
}

// run runs the command, formats its result and finishes the call. The response has no stdout or stderr.
func (c *rpcCall) run(streams call.Streams) (response *execv1.RunResponse, err error) {
	s := c.service
	streams, endAudit := c.beginAudit(streams)
	defer func() {
		endAudit(response)
		c.finish(err)
	}()
	defer panics.Recover(s.config.Logger, &err) // It runs before finish, which records err.
	stopWatching := context.AfterFunc(s.shutdownCtx, func() { c.execution.Cancel(call.ErrServiceStopping) })
	defer stopWatching()

	result, err := c.execution.Run(streams, s.source)
	if err != nil {
		return nil, s.convertError(err, c.admitted.Caller)
	}
	return s.convertResult(result, c.admitted.Caller), nil
}

// finish releases the call's resources and writes its audit record. err is the RPC's status.
func (c *rpcCall) finish(err error) {
	if c.execution != nil {
		c.execution.Close()
	}
	c.admitted.Finish(err)
	c.reservation.Release()
	c.service.inFlight.Done()
}
