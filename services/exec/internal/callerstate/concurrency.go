package callerstate

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/services/exec/internal/descriptors"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/tool"
)

const (
	// queueTimeout absorbs a burst of calls, such as those that waited for a restart.
	queueTimeout = 2 * time.Second

	// Idle callers are evicted while fewer descriptors than this, or than half the limit, are free.
	targetFreeDescriptors = 256
)

// Reservation is one call's share of the concurrency limits. The zero value reserves nothing.
type Reservation struct {
	releaseFuncs []func()
}

// Release makes the reserved capacity available to other calls.
func (r *Reservation) Release() {
	for _, release := range slices.Backward(r.releaseFuncs) {
		release()
	}
	r.releaseFuncs = nil
}

func (r *Reservation) tryAcquire(ctx context.Context, limit *semaphore.Weighted, timeout time.Duration) bool {
	if !limit.TryAcquire(1) {
		waitCtx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if limit.Acquire(waitCtx, 1) != nil {
			return false
		}
	}
	r.releaseFuncs = append(r.releaseFuncs, func() { limit.Release(1) })
	return true
}

// Reserve waits until the concurrency limits allow another call of caller. credentialedTool is nil for whitelisted
// programs. It acquires the narrowest limit first, so that a call which waits for that one blocks no other call.
func (m *Manager) Reserve(ctx context.Context, caller *auth.Caller, credentialedTool tool.Tool) (_ Reservation, err error) {
	var reservation Reservation
	defer func() {
		if err != nil {
			reservation.Release()
		}
	}()
	if credentialedTool != nil {
		// The state has the caller's semaphore, so it must not be evicted during the call.
		state, release := m.acquireState(caller)
		reservation.releaseFuncs = append(reservation.releaseFuncs, release)
		spec := credentialedTool.Spec()
		if !reservation.tryAcquire(ctx, state.toolSemaphores[credentialedTool], spec.QueueTimeout) ||
			!reservation.tryAcquire(ctx, m.toolSemaphores[credentialedTool], spec.QueueTimeout) {
			return Reservation{}, errcode.Busy.RetryAfterf(spec.QueueTimeout,
				"Too many %s commands are running: the limit is %d, and %d for you (%s).",
				spec.Program, spec.MaxCalls, m.getMaxCallsPerCaller(spec), spec.MaxCallsVariable)
		}
	}
	if !reservation.tryAcquire(ctx, m.callSemaphore, queueTimeout) {
		return Reservation{}, errcode.Busy.RetryAfterf(time.Second,
			"%d commands are running, which is the limit (AZSHELTER_MAX_CALLS).", m.config.MaxCalls)
	}
	if err := m.ensureFreeDescriptors(caller); err != nil {
		return Reservation{}, err
	}
	return reservation, nil
}

// ensureFreeDescriptors evicts other idle callers' state when descriptors run low. It rejects the call if too few
// remain: the watchdog needs them to measure the calls that are already running.
func (m *Manager) ensureFreeDescriptors(caller *auth.Caller) error {
	limit := descriptors.GetLimit()
	targetCount := max(min(limit/2, targetFreeDescriptors), descriptors.ReservedCount)
	// Closing the local user's state would delete its temporary directories.
	canEvict := func(state *State) bool { return state.caller != auth.Local && state.caller.ID != caller.ID }
	for !descriptors.HasFree(targetCount) {
		if m.states.EvictOldest(canEvict) {
			continue
		}
		if descriptors.HasFree(descriptors.ReservedCount) {
			return nil
		}
		return errcode.Busy.RetryAfterf(time.Second,
			"The service has fewer than %d free file descriptors; its limit is %d (RLIMIT_NOFILE).",
			descriptors.ReservedCount, limit)
	}
	return nil
}

// getMaxCallsPerCaller prevents one authenticated caller's long jobs from using all of a tool's limit.
func (m *Manager) getMaxCallsPerCaller(spec *tool.Spec) int {
	if m.config.IsAuthRequired {
		return (spec.MaxCalls + 1) / 2
	}
	return spec.MaxCalls
}

func newToolSemaphores(tools []tool.Tool, getLimit func(*tool.Spec) int) map[tool.Tool]*semaphore.Weighted {
	semaphores := map[tool.Tool]*semaphore.Weighted{}
	for _, registered := range tools {
		semaphores[registered] = semaphore.NewWeighted(int64(getLimit(registered.Spec())))
	}
	return semaphores
}
