package httptransport

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/azshelter/azshelter/internal/limits"
)

// NewServer returns a server for handler. A client has transferTimeout to send a request, and the same time to read
// each part of a response. No timeout applies while a call runs.
func NewServer(handler http.Handler, transferTimeout time.Duration, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler:           withWriteTimeout(handler, transferTimeout),
		MaxHeaderBytes:    limits.MaxHeaderBytes,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       transferTimeout, // net/http stops applying it at the end of the body.
		IdleTimeout:       5 * time.Minute,
		HTTP2:             &http.HTTP2Config{WriteByteTimeout: transferTimeout},
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}
