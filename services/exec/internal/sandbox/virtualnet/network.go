//go:build linux && (amd64 || arm64)

// Package virtualnet emulates a private TCP loopback network for one call, without a network namespace. Only the
// call's processes and its proxy exist on it.
//
// A process never gets an internet socket. socket(AF_INET) returns one end of a Unix socket pair, and the supervisor
// keeps the other end. connect passes that other end to the proxy or to the process that accepts, and data then flows
// without the supervisor. Addresses exist only in the tables of Network, so a wrong entry can confuse a program but
// cannot connect it to anything outside the call.
package virtualnet

import (
	"errors"
	"iter"
	"maps"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/procfs"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/seccomp"
)

const (
	// maxSocketCount limits the open sockets of a call.
	maxSocketCount = 8192
	// maxOpenFDCount limits the service's descriptors that a call uses: those of sockets that are unconnected, not
	// yet accepted, or connected to the proxy.
	maxOpenFDCount = 2048
)

// ErrUnknownSocket means that a socket was not created by the Network, as with one from socketpair.
var ErrUnknownSocket = errors.New("not a virtual socket")

// Config is the policy and the callbacks of a Network. The callbacks are called with the Network's mutex locked,
// except for ServeProxy.
type Config struct {
	// AllowLoopback lets processes listen, and connect to each other.
	AllowLoopback bool
	// ServeProxy, unless nil, serves each connection to ProxyAddress on a new goroutine.
	ServeProxy   func(net.Conn)
	ProxyAddress netip.AddrPort
	// ListPIDs returns the call's current processes.
	ListPIDs     func() ([]int, error)
	RecordDenial func(action process.Action, target string)
}

// Network is the virtual sockets of one call. It is safe for concurrent use.
type Network struct {
	config Config

	mu             sync.Mutex         // guards the fields below, and every socket
	socketsByInode map[uint64]*socket // nil after Close
	socketsByPort  map[uint16][]*socket
	listeners      map[*socket]bool
	openFDCount    int
	lastPort       uint16
	pollTimer      *time.Timer // set while there are listeners
}

// socket is the supervisor's state for a descriptor that a process uses as a TCP socket.
type socket struct {
	inode  uint64
	isIPv6 bool
	// localFD is the supervisor's duplicate of the process's end of the pair, and peerFD is the other end. Each is
	// -1 once the supervisor has closed it or passed it on.
	localFD, peerFD           int
	localAddress, peerAddress netip.AddrPort
	// procFDPath is the /proc/PID/fd entry that most recently referred to the socket.
	procFDPath string

	// A listener has either connections that wait for accept, or blocked accept calls that wait for a connection.
	backlog        []pendingConn
	blockedAccepts []*seccomp.Request
}

// New returns a network without sockets. The caller must close it.
func New(config Config) *Network {
	return &Network{
		config:         config,
		socketsByInode: map[uint64]*socket{},
		socketsByPort:  map[uint16][]*socket{},
		listeners:      map[*socket]bool{},
	}
}

// HandleSyscall emulates bind, connect, listen, accept, accept4, getsockname or getpeername. inode identifies the
// socket in the first argument of r. It returns ErrUnknownSocket if that is not one of n's sockets.
func (n *Network) HandleSyscall(r *seccomp.Request, inode uint64) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	s := n.socketsByInode[inode]
	if s == nil {
		return ErrUnknownSocket
	}
	s.procFDPath = r.FDPath(r.IntArg(0))
	switch r.Number {
	case unix.SYS_BIND:
		return n.bind(r, s)
	case unix.SYS_CONNECT:
		return n.connect(r, s)
	case unix.SYS_LISTEN:
		return n.listen(s)
	case unix.SYS_ACCEPT, unix.SYS_ACCEPT4:
		return n.accept(r, s)
	case unix.SYS_GETSOCKNAME:
		return getSockName(r, s)
	case unix.SYS_GETPEERNAME:
		return getPeerName(r, s)
	}
	return unix.ENOSYS
}

// Close removes every socket. CreateSocket fails afterwards.
func (n *Network) Close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, s := range n.socketsByInode {
		n.removeSocket(s)
	}
	n.socketsByInode = nil
}

// deny records a denial and returns errno.
func (n *Network) deny(action process.Action, target string, errno unix.Errno) error {
	n.config.RecordDenial(action, target)
	return errno
}

// checkSocketLimit returns ENFILE if n is closed, or is at a limit even after pruning closed sockets.
func (n *Network) checkSocketLimit() error {
	isFull := func() bool { return len(n.socketsByInode) >= maxSocketCount || n.openFDCount >= maxOpenFDCount }
	if isFull() {
		n.pruneClosedSockets(maps.Values(n.socketsByInode))
	}
	if n.socketsByInode == nil || isFull() {
		return unix.ENFILE
	}
	return nil
}

// pruneClosedSockets removes each of candidates that no process has open. The supervisor is not notified of close,
// so it checks procFDPath, and scans the descriptors of every process only if that has changed.
func (n *Network) pruneClosedSockets(candidates iter.Seq[*socket]) {
	var fdPathsByTarget map[string]string
	for s := range candidates {
		expectedTarget := "socket:[" + strconv.FormatUint(s.inode, 10) + "]"
		if fdPathsByTarget == nil {
			if target, _ := procfs.ReadLink(unix.AT_FDCWD, s.procFDPath); target == expectedTarget {
				continue
			}
			var err error
			fdPathsByTarget, err = n.scanOpenFiles()
			if err != nil {
				return // An incomplete scan would remove sockets that are in use.
			}
		}
		s.procFDPath = fdPathsByTarget[expectedTarget]
		if s.procFDPath == "" {
			n.removeSocket(s)
		}
	}
}

// scanOpenFiles maps the symlink target of each file that the call has open to one /proc/PID/fd entry for it.
func (n *Network) scanOpenFiles() (fdPathsByTarget map[string]string, err error) {
	pids, err := n.config.ListPIDs()
	if err != nil {
		return nil, err
	}
	fdPathsByTarget = map[string]string{}
	for _, pid := range pids {
		threadID, _, _ := procfs.FindLiveThread(pid)
		directory := "/proc/" + strconv.Itoa(threadID) + "/fd/"
		fds, err := procfs.ListIDs(directory)
		if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
			return nil, err
		}
		for _, fd := range fds {
			fdPath := directory + strconv.Itoa(fd)
			if target, err := procfs.ReadLink(unix.AT_FDCWD, fdPath); err == nil {
				fdPathsByTarget[target] = fdPath
			}
		}
	}
	return fdPathsByTarget, nil
}

func (n *Network) removeSocket(s *socket) {
	n.stopListening(s)
	n.unbind(s)
	n.closeFD(&s.localFD)
	n.closeFD(&s.peerFD)
	delete(n.socketsByInode, s.inode)
}

// closeFD closes a descriptor that openFDCount includes, and sets *fd to -1.
func (n *Network) closeFD(fd *int) {
	if *fd >= 0 {
		unix.Close(*fd)
		*fd = -1
		n.openFDCount--
	}
}
