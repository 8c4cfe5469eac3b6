//go:build linux && (amd64 || arm64)

package virtualnet

import (
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/seccomp"
)

// socketFlags are the flags that socket and accept4 accept.
const socketFlags = unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC

// CreateSocket emulates the system call socket for AF_INET and AF_INET6. It supports only TCP.
func (n *Network) CreateSocket(r *seccomp.Request) error {
	typeAndFlags := r.IntArg(1)
	if typeAndFlags&^socketFlags != unix.SOCK_STREAM {
		return n.deny(process.OpenUDPSocket, "", unix.EACCES)
	}
	if protocol := r.IntArg(2); protocol != 0 && protocol != unix.IPPROTO_TCP {
		return unix.EPROTONOSUPPORT
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.checkSocketLimit(); err != nil {
		return err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	n.openFDCount += len(pair)
	s := &socket{isIPv6: r.IntArg(0) == unix.AF_INET6, localFD: pair[0], peerFD: pair[1]}
	if err := n.injectFD(r, s, typeAndFlags); err != nil {
		n.removeSocket(s)
		return err
	}
	return nil
}

// injectFD responds to r with a duplicate of s.localFD, and registers s.
func (n *Network) injectFD(r *seccomp.Request, s *socket, flags int) error {
	var info unix.Stat_t
	if err := unix.Fstat(s.localFD, &info); err != nil {
		return err
	}
	if err := unix.SetNonblock(s.localFD, flags&unix.SOCK_NONBLOCK != 0); err != nil {
		return err
	}
	targetFD, err := r.RespondWithFD(s.localFD, flags&unix.SOCK_CLOEXEC != 0)
	if err != nil {
		return err
	}
	s.inode = info.Ino
	s.procFDPath = r.FDPath(targetFD)
	n.socketsByInode[s.inode] = s
	return nil
}

// connect never blocks, so it treats blocking and non-blocking sockets alike.
func (n *Network) connect(r *seccomp.Request, s *socket) error {
	destination, err := readSockaddr(r, s)
	switch {
	case err != nil:
		return err
	case destination == s.peerAddress:
		return nil // A signal interrupted the target before it received the response, and it restarted connect.
	case s.peerAddress.IsValid() || n.listeners[s]:
		return unix.EISCONN
	case destination.Addr().IsUnspecified():
		destination = netip.AddrPortFrom(getLoopbackIP(destination.Addr()), destination.Port())
	}
	source := n.selectSourceAddress(s, destination)
	switch {
	case destination == n.config.ProxyAddress && n.config.ServeProxy != nil:
		err = n.connectToProxy(s)
	case destination.Addr().IsLoopback() && n.config.AllowLoopback:
		err = n.connectToListener(s, source, destination)
	default:
		err = n.deny(process.DirectConnect, destination.String(), unix.EACCES)
	}
	if err != nil {
		return err
	}
	n.unbind(s)
	s.localAddress = source
	s.peerAddress = destination
	n.closeFD(&s.localFD)
	return nil
}

func (n *Network) connectToProxy(s *socket) error {
	duplicateFD, err := unix.FcntlInt(uintptr(s.peerFD), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(duplicateFD), "proxy")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return err
	}
	n.closeFD(&s.peerFD)
	n.openFDCount++ // for conn
	go func() {
		n.config.ServeProxy(conn)
		conn.Close()
		n.mu.Lock()
		defer n.mu.Unlock()
		n.openFDCount--
	}()
	return nil
}
