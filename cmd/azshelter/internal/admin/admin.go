// Package admin serves health probes and Prometheus metrics on a separate port. It requires no authentication, and
// exposes no information about callers.
package admin

import (
	"context"
	"net/http"
	"time"
)

// NewServer returns a server for /healthz, /readyz and /metrics. /readyz responds with 503 once ctx is done.
func NewServer(ctx context.Context, metrics http.Handler) *http.Server {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if ctx.Err() != nil {
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		}
	})
	return &http.Server{
		Handler:      mux,
		ReadTimeout:  10 * time.Second,
		WriteTimeout: 30 * time.Second,
		IdleTimeout:  2 * time.Minute,
	}
}
