package shell

import (
	"cmp"
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/azshelter/azshelter/internal/panics"
	"github.com/azshelter/azshelter/internal/telemetry"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/console"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/driver"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/timing"
)

// maxDialCount limits the dials of one dialAttempt that fail with a network error.
const maxDialCount = 4

// connection is a terminal in which the driver is running.
type connection struct {
	*driver.Conn
	terminal *console.Terminal
	owner    Owner
	// isClosedAsIdle is set when the Shell closes the connection after IdleTimeout. Shell.mu guards it.
	isClosedAsIdle bool
}

// dialAttempt is shared by all calls that need a connection. It continues when they are cancelled, so a caller that
// times out during a cold start can retry without restarting it. conn and err are valid once done is closed.
type dialAttempt struct {
	done chan struct{}
	conn *connection
	err  error
}

// Reconnect replaces the terminal. Calls in flight continue on the new one.
// It also unblocks the sessions whose state failed to load.
func (s *Shell) Reconnect(ctx context.Context) error {
	return s.runCall(ctx, func(ctx context.Context) error {
		s.mu.Lock()
		previous := s.conn
		s.conn = nil
		s.mu.Unlock()
		if previous != nil {
			previous.Close()
		}
		return s.retryWithReconnect(ctx, &waitDeadline{callTime: time.Now()}, func(conn *connection) error {
			digests, err := conn.UnblockSessions(ctx)
			if err != nil {
				return convertDriverError(err)
			}
			return s.sessions.copyChangedSessions(ctx, conn, digests)
		})
	})
}

// connect returns the current connection, or waits for a new one.
func (s *Shell) connect(ctx context.Context) (*connection, error) {
	conn, attempt, err := s.getConnectionOrDial(ctx)
	if attempt == nil {
		return conn, err
	}
	select {
	case <-attempt.done:
		return attempt.conn, attempt.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// getConnectionOrDial returns exactly one non-nil value, without blocking.
func (s *Shell) getConnectionOrDial(ctx context.Context) (*connection, *dialAttempt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closeCtx.Err() != nil:
		return nil, nil, errcode.ErrStopping
	case s.conn != nil && s.conn.Err() == nil:
		return s.conn, nil, nil
	case time.Now().Before(errcode.RetryAfter(s.lastDialErr)):
		return nil, nil, s.lastDialErr
	}
	if s.pendingDial == nil {
		attempt := &dialAttempt{done: make(chan struct{})}
		s.pendingDial = attempt
		parentSpan := trace.SpanContextFromContext(ctx)
		s.goroutines.Go(func() { s.runConnection(attempt, parentSpan) })
	}
	return nil, s.pendingDial, nil
}

// runConnection dials, maintains the connection until it closes, and reconnects if jobs are still running.
// The dial is traced as a child of parentSpan, the span of the call that started attempt.
func (s *Shell) runConnection(attempt *dialAttempt, parentSpan trace.SpanContext) {
	startTime := time.Now()
	conn, err := telemetry.WithSpan(trace.ContextWithSpanContext(s.closeCtx, parentSpan), "cloudshell connect", s.dial)
	if err != nil && s.closeCtx.Err() != nil {
		err = errcode.ErrStopping
	}
	s.mu.Lock()
	isReconnect := s.lastConn != nil && !s.lastConn.isClosedAsIdle
	s.conn = conn
	s.lastConn = cmp.Or(conn, s.lastConn)
	s.pendingDial = nil
	s.lastDialErr = err
	s.mu.Unlock()
	attempt.conn = conn
	attempt.err = err
	close(attempt.done)
	if err != nil {
		s.logger.Warn("could not connect to Cloud Shell", "error", errcode.Message(err))
		return
	}

	s.logger.Info("connected to Cloud Shell", "took", time.Since(startTime))
	recordTerminalClosed := recordTerminalOpened(s.closeCtx, isReconnect)
	s.runMaintenance(conn)
	if err := conn.Err(); err != nil {
		s.logger.Info("disconnected from Cloud Shell", "cause", err)
	}
	conn.Close()
	recordTerminalClosed()
	s.reconnectForRunningJobs(conn)
}

func (s *Shell) dial(ctx context.Context) (_ *connection, err error) {
	defer panics.Recover(s.logger, &err)
	for dialCount := 1; ; dialCount++ {
		// A network failure that broke the WebSocket may also have broken the pooled HTTP connections, undetected.
		s.console.CloseIdleConnections()
		conn, err := s.dialOnce(ctx)
		if errcode.GetCode(err) != errcode.Unreachable || dialCount == maxDialCount {
			return conn, err
		}
		if timing.Sleep(ctx, s.timing.RetryDelay) != nil {
			return nil, err
		}
	}
}

func (s *Shell) dialOnce(ctx context.Context) (*connection, error) {
	owner, err := s.getOwner(ctx)
	if err != nil {
		return nil, err
	}
	terminal, err := s.console.OpenTerminal(ctx)
	if err != nil {
		return nil, err
	}
	driverConn, err := telemetry.WithSpan(ctx, "cloudshell driver", func(ctx context.Context) (*driver.Conn, error) {
		return driver.Start(ctx, terminal, s.clientID, s.timing.ResponseTimeout)
	})
	if err != nil {
		return nil, convertStartError(err)
	}
	// A token that was replaced during the dial may belong to another user, and then so may the console.
	currentOwner, err := s.getOwner(ctx)
	if err != nil || currentOwner != owner {
		driverConn.Close()
		return nil, cmp.Or(err, errOwnerChanged)
	}
	conn := &connection{Conn: driverConn, terminal: terminal, owner: owner}
	// An error means that conn is lost, which the first request on it detects.
	_ = s.sessions.copyChangedSessions(ctx, conn, conn.InitialSessionDigests())
	return conn, nil
}
