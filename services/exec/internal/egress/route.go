package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/azshelter/azshelter/internal/textlimit"
	"github.com/azshelter/azshelter/services/exec/internal/process"
)

const (
	dnsTimeout  = 10 * time.Second
	dialTimeout = 30 * time.Second
	// dialTimeout is divided among a host's addresses, but each gets at least minAddressDialTimeout.
	minAddressDialTimeout = 2 * time.Second
	// maxTargetBytes fits the longest DNS name and a port.
	maxTargetBytes = 260
)

// route describes how to connect to a destination that has passed the allowlist.
type route struct {
	target destination
	// upstream is the proxy in the service's HTTPS_PROXY or HTTP_PROXY. If it is nil, only addresses are dialled,
	// which prevents DNS rebinding after the check.
	upstream  *url.URL
	addresses []netip.Addr
}

// selectRoute checks target and its resolved addresses against the allowlist. It returns a deniedError if that fails.
func (p *Proxy) selectRoute(ctx context.Context, scheme string, target destination) (route, error) {
	if len(target.String()) > maxTargetBytes || !p.allowlist.isHostAllowed(target) {
		return route{}, deniedError{process.ConnectHost, textlimit.Truncate(target.String(), maxTargetBytes)}
	}
	upstream, err := p.selectUpstream(&http.Request{URL: &url.URL{Scheme: scheme, Host: target.hostPort()}})
	if err != nil || upstream != nil && upstream.Scheme != "http" && upstream.Scheme != "https" {
		// err is not wrapped, because it may contain the proxy's password.
		return route{}, errors.New("the service's HTTPS_PROXY or HTTP_PROXY is not an http:// or https:// URL")
	}
	ctx, cancel := context.WithTimeout(ctx, dnsTimeout)
	defer cancel()
	resolved, err := p.lookupIP(ctx, "ip", target.host)
	if err != nil {
		if upstream != nil {
			// On many networks only the upstream proxy can resolve external names.
			return route{target: target, upstream: upstream}, nil
		}
		return route{}, errors.New("DNS lookup failed")
	}
	allowed := slices.DeleteFunc(slices.Clone(resolved), func(address netip.Addr) bool {
		return !p.allowlist.isAddressAllowed(target, address)
	})
	// An upstream proxy may dial any resolved address, so then all of them must be allowed.
	for _, address := range resolved {
		if !slices.Contains(allowed, address) && (len(allowed) == 0 || upstream != nil) {
			denied := destination{address.Unmap().String(), target.port}
			return route{}, deniedError{process.ConnectPrivateAddress, fmt.Sprintf("%s at %s", target, denied)}
		}
	}
	return route{target: target, upstream: upstream, addresses: allowed}, nil
}

// dial connects to r.target. The caller must read from the returned reader, which may have buffered data of the
// connection.
func (r route) dial(ctx context.Context) (net.Conn, io.Reader, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if r.upstream != nil {
		conn, reader, err := r.dialUpstream(ctx)
		if err != nil {
			return nil, nil, fmt.Errorf("upstream proxy: %w", err)
		}
		return conn, reader, nil
	}
	lastErr := errors.New("DNS lookup returned no addresses")
	for _, address := range r.addresses {
		dialer := net.Dialer{Timeout: max(dialTimeout/time.Duration(len(r.addresses)), minAddressDialTimeout)}
		conn, err := dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(address.Unmap(), r.target.port).String())
		if err == nil {
			return conn, conn, nil
		}
		lastErr = err
	}
	return nil, nil, lastErr
}

// dialUpstream opens a CONNECT tunnel to r.target through r.upstream.
func (r route) dialUpstream(ctx context.Context) (net.Conn, io.Reader, error) {
	dial := new(net.Dialer).DialContext
	if r.upstream.Scheme == "https" {
		dial = new(tls.Dialer).DialContext
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(r.upstream.Hostname(), cmp.Or(r.upstream.Port(), r.upstream.Scheme)))
	if err != nil {
		return nil, nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	request := &http.Request{
		Method: http.MethodConnect,
		URL:    &url.URL{Opaque: r.target.hostPort()},
		Host:   r.target.hostPort(),
		Header: http.Header{},
	}
	if user := r.upstream.User; user != nil {
		password, _ := user.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+credentials)
	}
	_ = request.Write(conn) // If the write fails, so does the read below.
	response, reader, err := readHeader(conn, func(reader *bufio.Reader) (*http.Response, error) {
		return http.ReadResponse(reader, request)
	})
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("CONNECT returned status %d", response.StatusCode)
	}
	if err != nil {
		conn.Close()
		return nil, nil, err
	}
	return conn, reader, nil
}
