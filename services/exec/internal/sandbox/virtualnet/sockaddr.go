//go:build linux && (amd64 || arm64)

package virtualnet

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/sandbox/seccomp"
)

// sockaddrLayout describes struct sockaddr_in or sockaddr_in6. Both start with a 16-bit family and a 16-bit port.
type sockaddrLayout struct {
	family         uint16
	size           int
	ipStart, ipEnd int
}

func (s *socket) sockaddrLayout() sockaddrLayout {
	if s.isIPv6 {
		return sockaddrLayout{family: unix.AF_INET6, size: unix.SizeofSockaddrInet6, ipStart: 8, ipEnd: 24}
	}
	return sockaddrLayout{family: unix.AF_INET, size: unix.SizeofSockaddrInet4, ipStart: 4, ipEnd: 8}
}

// readSockaddr reads the addr and addrlen arguments of bind or connect.
func readSockaddr(r *seccomp.Request, s *socket) (netip.AddrPort, error) {
	layout := s.sockaddrLayout()
	if r.IntArg(2) < layout.size {
		return netip.AddrPort{}, unix.EINVAL
	}
	raw := make([]byte, layout.size)
	if byteCount, _ := r.ReadMemory(r.Args[1], raw); byteCount != layout.size {
		return netip.AddrPort{}, unix.EFAULT
	}
	if binary.NativeEndian.Uint16(raw) != layout.family {
		return netip.AddrPort{}, unix.EAFNOSUPPORT
	}
	ip, _ := netip.AddrFromSlice(raw[layout.ipStart:layout.ipEnd])
	return netip.AddrPortFrom(ip.Unmap(), binary.BigEndian.Uint16(raw[2:])), nil
}

// writeSockaddr stores address in the addr and addrlen arguments of accept, getsockname or getpeername.
func writeSockaddr(r *seccomp.Request, s *socket, address netip.AddrPort) error {
	layout := s.sockaddrLayout()
	raw := make([]byte, layout.size)
	binary.NativeEndian.PutUint16(raw, layout.family)
	binary.BigEndian.PutUint16(raw[2:], address.Port())
	ip := address.Addr().As16()
	copy(raw[layout.ipStart:layout.ipEnd], ip[len(ip)-(layout.ipEnd-layout.ipStart):])

	var rawCapacity [4]byte
	if byteCount, _ := r.ReadMemory(r.Args[2], rawCapacity[:]); byteCount != len(rawCapacity) {
		return unix.EFAULT
	}
	capacity := binary.NativeEndian.Uint32(rawCapacity[:])
	return r.WriteMemory(map[uint64][]byte{
		r.Args[1]: raw[:min(uint32(layout.size), capacity)],
		r.Args[2]: binary.NativeEndian.AppendUint32(nil, uint32(layout.size)),
	})
}
