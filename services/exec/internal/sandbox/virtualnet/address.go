//go:build linux && (amd64 || arm64)

package virtualnet

import (
	"cmp"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/seccomp"
)

const minEphemeralPort = 1 << 15

func (n *Network) bind(r *seccomp.Request, s *socket) error {
	address, err := readSockaddr(r, s)
	switch {
	case err != nil:
		return err
	case address.Addr() == s.localAddress.Addr() && (address.Port() == 0 || address == s.localAddress):
		return nil // A signal interrupted the target before it received the response, and it restarted bind.
	case s.localAddress.IsValid():
		return unix.EINVAL
	case !n.config.AllowLoopback && address.Port() != 0:
		return n.deny(process.Listen, "", unix.EACCES)
	case !address.Addr().IsLoopback() && !address.Addr().IsUnspecified():
		return unix.EADDRNOTAVAIL
	}
	return n.assignAddress(s, address)
}

// assignAddress binds s to address. Port 0 selects an ephemeral port.
func (n *Network) assignAddress(s *socket, address netip.AddrPort) error {
	if address.Port() == 0 {
		address = netip.AddrPortFrom(address.Addr(), n.allocatePort())
	}
	// Servers bind both 0.0.0.0 and :: to one port, so different address families never conflict.
	hasConflict := func(other *socket) bool {
		ip := address.Addr()
		otherIP := other.localAddress.Addr()
		return ip.Is4() == otherIP.Is4() && (canReceive(ip, otherIP) || canReceive(otherIP, ip))
	}
	port := address.Port()
	if slices.ContainsFunc(n.findBoundSockets(port), hasConflict) {
		return unix.EADDRINUSE
	}
	s.localAddress = address
	n.socketsByPort[port] = append(n.socketsByPort[port], s)
	return nil
}

func (n *Network) unbind(s *socket) {
	port := s.localAddress.Port()
	n.socketsByPort[port] = slices.DeleteFunc(n.socketsByPort[port], func(other *socket) bool { return other == s })
	if len(n.socketsByPort[port]) == 0 {
		delete(n.socketsByPort, port)
	}
}

// findBoundSockets returns the open sockets that are bound to port: specific addresses, then 0.0.0.0, then ::.
func (n *Network) findBoundSockets(port uint16) []*socket {
	n.pruneClosedSockets(slices.Values(slices.Clone(n.socketsByPort[port])))
	countWildcardBits := func(s *socket) int {
		if s.localAddress.Addr().IsUnspecified() {
			return s.localAddress.Addr().BitLen()
		}
		return 0
	}
	return slices.SortedFunc(slices.Values(n.socketsByPort[port]), func(a, b *socket) int {
		return cmp.Compare(countWildcardBits(a), countWildcardBits(b))
	})
}

// allocatePort returns an unbound ephemeral port. One exists, because maxOpenFDCount is less than their number.
func (n *Network) allocatePort() uint16 {
	for {
		n.lastPort = max(n.lastPort+1, minEphemeralPort)
		if n.socketsByPort[n.lastPort] == nil {
			return n.lastPort
		}
	}
}

// selectSourceAddress returns the local address of a connection from s to destination.
func (n *Network) selectSourceAddress(s *socket, destination netip.AddrPort) netip.AddrPort {
	switch {
	case !s.localAddress.IsValid():
		return netip.AddrPortFrom(getLoopbackIP(destination.Addr()), n.allocatePort())
	case s.localAddress.Addr().IsUnspecified() || s.localAddress.Addr().Is4() != destination.Addr().Is4():
		return netip.AddrPortFrom(getLoopbackIP(destination.Addr()), s.localAddress.Port())
	}
	return s.localAddress
}

// canReceive reports whether a socket that is bound to boundIP receives connections to destinationIP.
func canReceive(boundIP, destinationIP netip.Addr) bool {
	return boundIP == destinationIP || boundIP.IsUnspecified() && (boundIP.Is6() || destinationIP.Is4())
}

// getLoopbackIP returns the loopback address of the address family of ip.
func getLoopbackIP(ip netip.Addr) netip.Addr {
	if ip.Is4() {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.IPv6Loopback()
}

func (s *socket) wildcardAddress() netip.AddrPort {
	if s.isIPv6 {
		return netip.AddrPortFrom(netip.IPv6Unspecified(), 0)
	}
	return netip.AddrPortFrom(netip.IPv4Unspecified(), 0)
}

func getSockName(r *seccomp.Request, s *socket) error {
	return writeSockaddr(r, s, cmp.Or(s.localAddress, s.wildcardAddress()))
}

func getPeerName(r *seccomp.Request, s *socket) error {
	if !s.peerAddress.IsValid() {
		return unix.ENOTCONN
	}
	return writeSockaddr(r, s, s.peerAddress)
}
