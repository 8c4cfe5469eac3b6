// Package egress is the HTTP proxy through which a command connects to the hosts in its policy rule. It has no
// listener: the sandbox passes it the connections of one call.
package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/azshelter/azshelter/services/exec/internal/process"
)

const (
	// maxConnectionCount connections are served concurrently, and further ones wait.
	maxConnectionCount = 128
	maxHeaderBytes     = 64 << 10
	maxDenialCount     = 8
)

// Proxy enforces the hosts of one policy rule for one call.
type Proxy struct {
	allowlist     allowlist
	connSemaphore chan struct{}
	// Tests replace lookupIP and selectUpstream to avoid network access.
	lookupIP       func(ctx context.Context, network, host string) ([]netip.Addr, error)
	selectUpstream func(*http.Request) (*url.URL, error)

	mu      sync.Mutex // guards denials
	denials []process.Denial
}

// New returns a proxy for allowedHosts. Each entry is HOST, *.DOMAIN or an IP address, with an optional :PORT that
// defaults to 443.
func New(allowedHosts []string) *Proxy {
	return &Proxy{
		allowlist:      parseAllowlist(allowedHosts),
		connSemaphore:  make(chan struct{}, maxConnectionCount),
		lookupIP:       net.DefaultResolver.LookupNetIP,
		selectUpstream: http.ProxyFromEnvironment,
	}
}

// Denials returns the first maxDenialCount distinct requests that were denied or failed.
func (p *Proxy) Denials() []process.Denial {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.denials)
}

// Serve handles one request on conn, either CONNECT or a request for an http:// URL, and then closes conn.
// Cancelling ctx aborts the request.
func (p *Proxy) Serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	select {
	case p.connSemaphore <- struct{}{}:
		defer func() { <-p.connSemaphore }()
	case <-ctx.Done():
		return
	}
	request, reader, err := readHeader(conn, http.ReadRequest)
	if err != nil {
		writeError(conn, http.StatusBadRequest, "This HTTP proxy requires a valid HTTP request with a header of at most 64 KiB.")
		return
	}
	isConnect := request.Method == http.MethodConnect
	scheme := "http"
	defaultPort := uint16(httpPort)
	handle := handlePlainHTTP
	if isConnect {
		scheme = "https"
		defaultPort = httpsPort
		handle = handleConnect
	}
	target, isValid := parseDestination(request.URL.Host, defaultPort)
	if !isValid || target.host == "" || !isConnect && request.URL.Scheme != scheme {
		writeError(conn, http.StatusBadRequest, "This proxy accepts only CONNECT HOST:PORT or a request for an http:// URL.")
		return
	}
	selectedRoute, err := p.selectRoute(ctx, scheme, target)
	if err == nil {
		err = handle(ctx, clientRequest{conn, reader, request}, selectedRoute)
	}
	if denied, ok := errors.AsType[deniedError](err); ok {
		p.recordDenial(process.Denial(denied))
		writeError(conn, http.StatusForbidden, denied.Error())
		return
	}
	if err != nil && ctx.Err() == nil {
		failure := fmt.Sprintf("%s: %v", target, err)
		p.recordDenial(process.Denial{Action: process.ConnectFailed, Target: failure})
		writeError(conn, http.StatusBadGateway, "The proxy could not connect to "+failure+".")
	}
}

// deniedError reports a destination that the allowlist does not permit.
type deniedError process.Denial

func (e deniedError) Error() string { return "The sandbox denied a connection to " + e.Target + "." }

func (p *Proxy) recordDenial(denial process.Denial) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.denials) < maxDenialCount && !slices.Contains(p.denials, denial) {
		p.denials = append(p.denials, denial)
	}
}

// readHeader calls parse on at most maxHeaderBytes of conn. The returned reader has the bytes after the header, with
// no limit.
func readHeader[T any](conn net.Conn, parse func(*bufio.Reader) (T, error)) (T, io.Reader, error) {
	limited := &io.LimitedReader{R: conn, N: maxHeaderBytes}
	reader := bufio.NewReader(limited)
	message, err := parse(reader)
	limited.N = math.MaxInt64
	return message, reader, err
}

func writeError(conn net.Conn, statusCode int, message string) {
	body := message + "\n"
	response := http.Response{
		StatusCode:    statusCode,
		ProtoMajor:    1,
		ProtoMinor:    1,
		Close:         true,
		Header:        http.Header{"Content-Type": {"text/plain"}},
		ContentLength: int64(len(body)),
		Body:          io.NopCloser(strings.NewReader(body)),
	}
	_ = response.Write(conn)
}
