package emulator

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func (a *Azure) startProxies() error {
	caCertificate, certificate, err := newCertificates(slices.Collect(maps.Keys(a.hosts)))
	if err != nil {
		return err
	}
	a.caFile = filepath.Join(a.dir, "ca.pem")
	a.roots = x509.NewCertPool()
	a.roots.AddCert(caCertificate)
	encoded := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: caCertificate.Raw})
	if err := os.WriteFile(a.caFile, encoded, 0o644); err != nil {
		return err
	}

	tunnels := newTunnelListener(a.ctx)
	config := &tls.Config{Certificates: []tls.Certificate{certificate}}
	a.serve(a.ctx, tls.NewListener(tunnels, config), http.HandlerFunc(a.routeRequest))

	a.clientProxy, err = a.serveLoopback(a.ctx, a.newProxyHandler(tunnels, newLink(a.options)))
	if err != nil {
		return err
	}
	a.containerProxy, err = a.serveLoopback(a.ctx, a.newProxyHandler(tunnels, nil))
	return err
}

// newProxyHandler accepts CONNECT requests for the emulated hosts. If network is not nil, the tunnels go through it.
func (a *Azure) newProxyHandler(tunnels *tunnelListener, network *link) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.URL.Port() != "443" || a.hosts[parseHostname(r)] == nil {
			w = a.newRecorder(w, r, principal{})
			http.Error(w, "the Azure emulator does not serve "+r.Host, http.StatusForbidden)
			return
		}
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		if network != nil {
			conn = network.wrapConn(a.ctx, &a.goroutines, conn)
		}
		context.AfterFunc(a.ctx, func() { _ = conn.Close() })
		if _, err := io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
			_ = conn.Close()
			return
		}
		tunnels.enqueue(conn)
	}
}

// routeRequest dispatches a request to the service that its Host header names.
func (a *Azure) routeRequest(w http.ResponseWriter, r *http.Request) {
	bearer, _ := a.tokens.verify(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	w = a.newRecorder(w, r, bearer.principal)
	handler := a.findUserEmulator(r, bearer).hosts[parseHostname(r)]
	if handler == nil || r.TLS != nil && !strings.EqualFold(r.TLS.ServerName, parseHostname(r)) {
		http.Error(w, "this connection does not serve "+r.Host, http.StatusMisdirectedRequest)
		return
	}
	handler.ServeHTTP(w, r)
}

func parseHostname(r *http.Request) string {
	host, _, _ := strings.Cut(r.Host, ":")
	return strings.ToLower(host)
}

// tunnelListener is a net.Listener that yields the connections that the proxies hijacked.
type tunnelListener struct {
	conns  chan net.Conn
	closed <-chan struct{}
	cancel context.CancelFunc
}

func newTunnelListener(ctx context.Context) *tunnelListener {
	ctx, cancel := context.WithCancel(ctx)
	return &tunnelListener{conns: make(chan net.Conn), closed: ctx.Done(), cancel: cancel}
}

func (l *tunnelListener) enqueue(conn net.Conn) {
	select {
	case l.conns <- conn:
	case <-l.closed:
	}
}

func (l *tunnelListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *tunnelListener) Close() error {
	l.cancel()
	return nil
}

func (l *tunnelListener) Addr() net.Addr { return &net.TCPAddr{} }
