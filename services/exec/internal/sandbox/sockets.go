//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/procfs"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/virtualnet"
)

// handleSocket handles the system call socket for AF_INET and AF_INET6.
func handleSocket(r *syscallRequest) error {
	if !r.rules.hasNetwork() {
		return r.deny(process.OpenSocket, "", unix.EACCES)
	}
	return r.group.ensureNetwork().CreateSocket(&r.Request)
}

// newSocketHandler returns a handler that passes a system call to the virtual network if its first argument is a
// virtual socket, and to fallback otherwise.
func newSocketHandler(fallback handler) handler {
	return func(r *syscallRequest) error {
		fd := r.IntArg(0)
		if !r.rules.hasNetwork() || fd < 0 {
			return fallback(r)
		}
		var info unix.Stat_t
		err := unix.Stat(r.FDPath(fd), &info)
		if err != nil || info.Mode&unix.S_IFMT != unix.S_IFSOCK {
			return fallback(r)
		}
		err = r.group.ensureNetwork().HandleSyscall(&r.Request, info.Ino)
		if errors.Is(err, virtualnet.ErrUnknownSocket) {
			return fallback(r)
		}
		return err
	}
}

// denyNamedSocket denies bind and connect on a Unix socket. It reads the address only to record the denial.
func denyNamedSocket(r *syscallRequest) error {
	const familyBytes = 2
	var address [unix.SizeofSockaddrUnix]byte
	byteCount, _ := r.ReadMemory(r.Args[1], address[:])
	addressLength := min(byteCount, r.IntArg(2))
	if addressLength <= familyBytes {
		return unix.EACCES
	}
	name := string(address[familyBytes:addressLength])
	if name[0] == 0 {
		name = "@" + name[1:] // The abstract namespace.
	}
	name, _, _ = strings.Cut(name, "\x00")
	if isNameServiceSocket(name) {
		return unix.EACCES
	}
	return r.deny(process.OpenNamedSocket, name, unix.EACCES)
}

// isNameServiceSocket matches the sockets that the C library tries on every user lookup. It has a fallback, so their
// denial is not reported.
func isNameServiceSocket(name string) bool {
	return strings.HasSuffix(name, "/nscd/socket") ||
		strings.HasPrefix(name, "/run/systemd/") ||
		strings.HasPrefix(name, "/var/lib/sss/")
}

// ensureNetwork creates the virtual network on first use, because most calls need none.
func (g *group) ensureNetwork() *virtualnet.Network {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.network == nil {
		g.network = virtualnet.New(virtualnet.Config{
			AllowLoopback: g.launcher.sandbox.rules.Build,
			ServeProxy:    g.proxy,
			ProxyAddress:  ProxyAddress,
			ListPIDs:      g.scanPIDs,
			RecordDenial:  g.recordDenial,
		})
	}
	return g.network
}

// scanPIDs lists the call's processes without sharedProcessTable, which may predate a recent fork.
func (g *group) scanPIDs() ([]int, error) {
	snapshot, err := procfs.TakeSnapshot()
	if err != nil {
		return nil, err
	}
	return g.listPIDs(snapshot), nil
}

func (g *group) closeNetwork() {
	g.mu.Lock()
	network := g.network
	g.mu.Unlock()
	if network != nil {
		network.Close()
	}
}
