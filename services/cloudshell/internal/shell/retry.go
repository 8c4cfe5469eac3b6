package shell

import (
	"context"
	"errors"
	"time"

	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/driver"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/timing"
)

const (
	// maxFailuresAfterDeadline limits the disconnects that a call retries once its timeout has elapsed.
	maxFailuresAfterDeadline = 10
	// maxBackoffFactor limits the delay between retries, as a multiple of RetryDelay.
	maxBackoffFactor = 10
)

// retryWithReconnect calls operation with a connection, and again with a new one after each disconnect, so operation
// must be idempotent. It retries other transient errors for the time that getRemainingRetryTime returns.
func (s *Shell) retryWithReconnect(ctx context.Context, deadline *waitDeadline, operation func(*connection) error) error {
	failuresAfterDeadline := 0
	for retryCount := 0; failuresAfterDeadline < maxFailuresAfterDeadline; retryCount++ {
		conn, err := s.connectWithDeadline(ctx, deadline)
		if err == nil {
			err = operation(conn)
		}
		// The first retry is immediate, and the backoff is linear.
		backoff := time.Duration(min(retryCount, maxBackoffFactor)) * s.timing.RetryDelay
		delay := max(backoff, time.Until(errcode.RetryAfter(err)))
		if errors.Is(err, driver.ErrConnectionLost) {
			if !deadline.hasTimeRemaining() {
				failuresAfterDeadline++
			}
		} else if delay >= s.getRemainingRetryTime(deadline, err) {
			return err
		}
		if err := timing.Sleep(ctx, delay); err != nil {
			return err
		}
	}
	return errcode.Unreachable.Rejectf("The connection to Cloud Shell keeps dropping. Check the network, then try again.")
}

// getRemainingRetryTime returns how long the call may keep retrying after err. It returns 0 if err is not transient,
// or if deadline.hasJob is false and err has no Retry-After.
func (s *Shell) getRemainingRetryTime(deadline *waitDeadline, err error) time.Duration {
	switch {
	case !isTransient(err):
		return 0
	case deadline.hasJob:
		return deadline.getRemainingTime() + s.timing.ReconnectGracePeriod
	case !errcode.RetryAfter(err).IsZero():
		return deadline.getRemainingTime()
	}
	return 0
}

func isTransient(err error) bool {
	code := errcode.GetCode(err)
	return code == errcode.Unreachable || code == errcode.ConsoleUnavailable || code == errcode.Throttled
}

// connectWithDeadline is connect, limited to ReconnectGracePeriod past deadline if deadline has started.
func (s *Shell) connectWithDeadline(ctx context.Context, deadline *waitDeadline) (*connection, error) {
	if !deadline.hasStarted() {
		return s.connect(ctx)
	}
	connectCtx, cancel := context.WithTimeout(ctx, max(0, deadline.getRemainingTime())+s.timing.ReconnectGracePeriod)
	defer cancel()
	conn, err := s.connect(connectCtx)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = errcode.Unreachable.Rejectf("The connection to Cloud Shell was lost, and reconnecting timed out.")
	}
	return conn, err
}

// reconnectForRunningJobs replaces closedConn even if no call is in flight. Without a terminal, running jobs would
// receive no tokens, and Cloud Shell would stop the container after consoleIdleTimeout.
func (s *Shell) reconnectForRunningJobs(closedConn *connection) {
	maxDelay := 4 * s.timing.MaintenanceInterval
	delay := s.timing.RetryDelay
	for timing.Sleep(s.closeCtx, delay) == nil && s.shouldReconnect(closedConn) {
		_, err := s.connect(s.closeCtx)
		switch {
		case err == nil:
			return
		case isTransient(err):
			delay = max(min(2*delay, maxDelay), time.Until(errcode.RetryAfter(err)))
		default:
			delay = maxDelay
		}
	}
}

func (s *Shell) shouldReconnect(closedConn *connection) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lastConn != closedConn {
		return false // The goroutine of the newer connection is responsible.
	}
	// A call in flight counts, because it may time out and leave its job running.
	return (s.hasRunningJobs || s.callCount > 0) && time.Since(s.lastActiveTime) < consoleIdleTimeout
}
