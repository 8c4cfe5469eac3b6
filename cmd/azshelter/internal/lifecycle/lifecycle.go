// Package lifecycle implements graceful shutdown. The servers stop accepting calls, in-flight calls get a grace period,
// the services abort the remaining calls, and the servers send the responses to those.
package lifecycle

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// finalDrainTimeout is how long the servers get to send the responses of the calls that the closers aborted.
const finalDrainTimeout = time.Second

var shutdownSignals = []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP}

// Server is a server that supports graceful shutdown.
type Server interface {
	// Shutdown blocks until the in-flight calls have finished or ctx is done.
	Shutdown(ctx context.Context) error
}

// Manager coordinates the shutdown of a process. Only its Context method is safe for concurrent use.
type Manager struct {
	ctx         context.Context
	cancel      context.CancelFunc
	gracePeriod time.Duration
	servers     []Server
	closers     []func()
	serveResult chan error // receives the result of the first serve function that returns
}

// NewManager installs handlers for the shutdown signals. The caller must call Shutdown.
func NewManager(ctx context.Context, gracePeriod time.Duration) *Manager {
	// SIGPIPE from a disconnected client must not terminate this process before it has killed the client's commands.
	// signal.Ignore would also prevent that, but child processes would inherit SIG_IGN.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	var handledSignals []os.Signal
	for _, sig := range shutdownSignals {
		// A signal that the parent ignores, such as SIGHUP under nohup, stays ignored.
		if !signal.Ignored(sig) {
			handledSignals = append(handledSignals, sig)
		}
	}
	ctx, cancel := signal.NotifyContext(ctx, handledSignals...)
	return &Manager{ctx: ctx, cancel: cancel, gracePeriod: gracePeriod, serveResult: make(chan error, 1)}
}

// Context returns a context that is cancelled by a shutdown signal, or when Shutdown returns.
func (m *Manager) Context() context.Context { return m.ctx }

// AddCloser registers a function that Shutdown calls after the grace period.
func (m *Manager) AddCloser(closer func()) {
	m.closers = append(m.closers, closer)
}

// Serve runs serve in a goroutine, and registers server for Shutdown.
func (m *Manager) Serve(server Server, serve func() error) {
	m.servers = append(m.servers, server)
	go func() {
		err := serve()
		select {
		case m.serveResult <- err:
		default:
		}
	}()
}

// Wait blocks until a shutdown signal arrives or a serve function returns, and returns that function's error.
func (m *Manager) Wait() error {
	select {
	case <-m.ctx.Done():
		return nil
	case err := <-m.serveResult:
		return err
	}
}

// Shutdown drains the servers and then calls the closers. Another shutdown signal ends the grace period immediately.
func (m *Manager) Shutdown() {
	defer m.cancel()
	forceCtx, stopNotify := signal.NotifyContext(context.Background(), shutdownSignals...)
	defer stopNotify()
	drainCtx, cancelDrain := context.WithCancel(context.Background())
	defer cancelDrain()

	drained := runConcurrently(m.servers, func(server Server) { _ = server.Shutdown(drainCtx) })
	select {
	case <-drained:
	case <-time.After(m.gracePeriod):
	case <-forceCtx.Done():
	}
	<-runConcurrently(m.closers, func(closer func()) { closer() })
	select {
	case <-drained:
	case <-time.After(finalDrainTimeout):
	}
}

// runConcurrently calls fn for each item in its own goroutine. The returned channel is closed when all have returned.
func runConcurrently[T any](items []T, fn func(T)) <-chan struct{} {
	var wg sync.WaitGroup
	for _, item := range items {
		wg.Go(func() { fn(item) })
	}
	done := make(chan struct{})
	go func() {
		wg.Wait()
		close(done)
	}()
	return done
}
