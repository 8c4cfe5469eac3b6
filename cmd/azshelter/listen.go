package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/azshelter/azshelter/cmd/azshelter/internal/admin"
	"github.com/azshelter/azshelter/cmd/azshelter/internal/lifecycle"
	"github.com/azshelter/azshelter/internal/connlimit"
	"github.com/azshelter/azshelter/internal/loopback"
	"github.com/azshelter/azshelter/internal/pki"
)

// listenerFlags configure the listeners of every command that serves over TCP.
type listenerFlags struct {
	TLSCert string `name:"tls-cert" type:"path" and:"tls" placeholder:"FILE" help:"@tls-cert"`

	TLSKey string `name:"tls-key" type:"path" and:"tls" placeholder:"FILE" help:"TLS key."`

	Plaintext bool `help:"Allow tokens over the network without TLS, if a service mesh or a proxy encrypts them."`

	AdminListen string `placeholder:"HOST:PORT" help:"Address for /healthz, /readyz and /metrics."`

	AdminTLS bool `name:"admin-tls" help:"Use --tls-cert for --admin-listen too."`

	ShutdownGrace time.Duration `default:"5s" help:"How long calls may run after SIGTERM."`
}

// loadTLSConfig returns the TLS configuration for listening on address, or nil for plain text.
func (f listenerFlags) loadTLSConfig(rt *serverRuntime, address string) (*tls.Config, error) {
	switch {
	case f.TLSCert != "":
		return pki.LoadServerTLSConfig(f.TLSCert, f.TLSKey, rt.log)
	case f.AdminTLS:
		return nil, errors.New("AZSHELTER_ADMIN_TLS needs AZSHELTER_TLS_CERT and AZSHELTER_TLS_KEY")
	case rt.admission.IsAuthRequired() && !f.Plaintext && !loopback.IsHost(address):
		return nil, fmt.Errorf("cannot accept tokens on %q in plain text: set AZSHELTER_TLS_CERT and AZSHELTER_TLS_KEY, "+
			"or AZSHELTER_PLAINTEXT=true if a service mesh or a proxy encrypts the traffic", address)
	}
	return nil, nil
}

// listen binds address, and limits it to maxConnectionCount connections. Without authentication, address must be
// loopback and only the local user can connect.
func (rt *serverRuntime) listen(address string, maxConnectionCount int) ([]net.Listener, error) {
	limiter := connlimit.New(maxConnectionCount)
	if rt.admission.IsAuthRequired() && !loopback.IsHost(address) {
		listener, err := net.Listen("tcp", address)
		return []net.Listener{limiter.WrapListener(listener)}, err
	}
	listeners, err := loopback.Listen(address)
	for i := range listeners {
		if !rt.admission.IsAuthRequired() {
			listeners[i] = loopback.RestrictToOwner(listeners[i], rt.log)
		}
		listeners[i] = limiter.WrapListener(listeners[i])
	}
	return listeners, err
}

// endpoint is an HTTP or gRPC server and its listen address.
type endpoint struct {
	server    lifecycle.Server
	serve     func(net.Listener) error
	address   string
	tlsConfig *tls.Config
	// urlFormat is the format string that converts host:port into the address in the start-up log.
	urlFormat string
}

// listenAndServe serves target and the admin endpoints. It blocks until a shutdown signal arrives or the server fails.
func (f listenerFlags) listenAndServe(rt *serverRuntime, target endpoint) error {
	listeners, err := rt.listen(target.address, connlimit.GetDefaultLimit())
	if err != nil {
		return err
	}
	for _, listener := range listeners {
		rt.Serve(target.server, func() error { return target.serve(listener) })
	}
	if f.AdminListen != "" {
		if err := f.startAdminServer(rt, target.tlsConfig); err != nil {
			return fmt.Errorf("AZSHELTER_ADMIN_LISTEN: %w", err)
		}
	}
	rt.log.Info("listening", "address", fmt.Sprintf(target.urlFormat, formatBoundAddress(target.address, listeners[0])))
	return rt.Wait()
}

// startAdminServer starts a server that runs until the process exits, so that it responds to probes while calls drain.
func (f listenerFlags) startAdminServer(rt *serverRuntime, tlsConfig *tls.Config) error {
	// The connection limit is separate, so that probes succeed while the main listener is at its limit.
	listeners, err := rt.listen(f.AdminListen, connlimit.GetDefaultLimit()/4)
	if err != nil {
		return err
	}
	server := admin.NewServer(rt.Context(), rt.telemetry.Prometheus)
	for _, listener := range listeners {
		if f.AdminTLS {
			listener = tls.NewListener(listener, tlsConfig)
		}
		go server.Serve(listener) //nolint:errcheck // It runs until the process exits.
	}
	rt.log.Info("admin", "address", formatBoundAddress(f.AdminListen, listeners[0]))
	return nil
}

// formatBoundAddress returns the host of requestedAddress with listener's port, which differs if port 0 was requested.
func formatBoundAddress(requestedAddress string, listener net.Listener) string {
	host, _, _ := net.SplitHostPort(requestedAddress)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return net.JoinHostPort(host, port)
}
