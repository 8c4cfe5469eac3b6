package gateway

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	"github.com/azshelter/azshelter/internal/limits"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

const readHeaderTimeout = time.Minute

// discardLogger drops net/http's connection errors, because the tool may disconnect at any time.
var discardLogger = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)

// Serve runs an HTTPS proxy until listener is closed. It returns after every request has been logged.
func (s *Session) Serve(ctx context.Context, listener net.Listener) {
	ctx, cancel := context.WithCancel(ctx)
	var connections sync.WaitGroup
	server := &http.Server{
		Handler: &httputil.ReverseProxy{
			Rewrite:      restoreRawQuery,
			Transport:    s,
			ErrorLog:     discardLogger,
			ErrorHandler: writeErrorResponse,
		},
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: readHeaderTimeout,
		MaxHeaderBytes:    limits.MaxHeaderBytes,
		ErrorLog:          discardLogger,
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				connections.Add(1)
			case http.StateClosed, http.StateHijacked:
				connections.Done()
			}
		},
	}
	tlsConfig := &tls.Config{GetCertificate: s.gateway.issueCertificate}
	_ = server.Serve(tls.NewListener(connectListener{listener, &s.requestLog}, tlsConfig))
	cancel()
	_ = server.Close()
	connections.Wait()
}

// restoreRawQuery undoes ReverseProxy's removal of query parameters that contain a semicolon, such as a $filter.
// [Session.RoundTrip] sets the scheme and the host.
func restoreRawQuery(request *httputil.ProxyRequest) {
	request.Out.URL.RawQuery = request.In.URL.RawQuery
}

func writeErrorResponse(w http.ResponseWriter, request *http.Request, err error) {
	// az retries after a 503, which must not happen to a write that may have arrived.
	statusCode := http.StatusForbidden
	if IsGetOrHead(request) && errcode.GetCode(err) == errcode.Unreachable {
		statusCode = http.StatusServiceUnavailable
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(statusCode)
	_, _ = w.Write(EncodeErrorBody(err))
}

// EncodeErrorBody encodes err in Azure's JSON error format, which az prints.
func EncodeErrorBody(err error) []byte {
	body, _ := json.Marshal(map[string]any{
		"error": map[string]string{"code": "StoppedByAzshelter", "message": errcode.Message(err)},
	})
	return body
}
