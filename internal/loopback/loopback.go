// Package loopback restricts a server without authentication to the user who started it. Listen excludes other
// machines, IsHost detects DNS rebinding by web pages, and on Linux RestrictToOwner excludes other local users.
package loopback

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// IsHost reports whether hostPort, with or without a port, is localhost or a loopback address. A web page that
// rebinds its DNS name to 127.0.0.1 still sends that name in the Host header.
func IsHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// Listen binds a loopback address and rejects any other. "localhost" binds
// both IPv4 and IPv6, since clients differ in which they try first.
func Listen(address string) ([]net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("%q is not a host and a port, such as localhost:3000", address)
	}
	if !IsHost(address) {
		return nil, fmt.Errorf("cannot listen on %q: without authentication only loopback is safe, "+
			"so use localhost:%s, or configure callers in AZSHELTER_POLICY", address, port)
	}
	isDualStack := strings.EqualFold(host, "localhost")
	if isDualStack {
		host = "127.0.0.1"
	}
	primary, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, err
	}
	listeners := []net.Listener{primary}
	if !isDualStack {
		return listeners, nil
	}
	ipv6Listener, err := net.Listen("tcp", "[::1]:"+strconv.Itoa(primary.Addr().(*net.TCPAddr).Port))
	switch {
	case err == nil:
		return append(listeners, ipv6Listener), nil
	case errors.Is(err, syscall.EADDRINUSE):
		// Clients that prefer IPv6 would connect to the process that owns the port.
		primary.Close()
		return nil, err
	default:
		return listeners, nil // This machine has no IPv6.
	}
}

// RestrictToOwner returns a listener that closes connections from other users.
func RestrictToOwner(listener net.Listener, log *slog.Logger) net.Listener {
	return ownerOnlyListener{listener, log}
}

type ownerOnlyListener struct {
	net.Listener
	log *slog.Logger
}

func (l ownerOnlyListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		err = checkPeer(conn, os.Geteuid())
		if err == nil {
			return conn, nil
		}
		l.log.Warn("rejected a connection: without authentication, only the user who started azshelter may connect", "cause", err)
		conn.Close()
	}
}
