package lifecycle

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"
)

// DelayedShutdownServer is an HTTP server that keeps accepting requests for a delay after Shutdown is called, because
// a load balancer takes time to remove it from its endpoints.
type DelayedShutdownServer struct {
	*http.Server
	delay          time.Duration
	isShuttingDown atomic.Bool
}

// WithShutdownDelay wraps server and replaces its Handler. server must not have been started.
func WithShutdownDelay(server *http.Server, delay time.Duration) *DelayedShutdownServer {
	s := &DelayedShutdownServer{Server: server, delay: delay}
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The header makes an active client reconnect. Closing its connection without the header would race with its
		// next POST, which it cannot safely retry.
		if s.isShuttingDown.Load() {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
	return s
}

// Shutdown waits for the delay, and then for the in-flight requests, until ctx is done.
func (s *DelayedShutdownServer) Shutdown(ctx context.Context) error {
	s.isShuttingDown.Store(true)
	select {
	case <-time.After(s.delay):
	case <-ctx.Done():
	}
	return s.Server.Shutdown(ctx)
}
