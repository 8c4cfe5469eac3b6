//go:build linux && (amd64 || arm64)

package virtualnet

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/procfs"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/seccomp"
)

const (
	// Each pending connection sends one byte to its listener, so that poll reports the listener as readable.
	// maxReadinessBytes limits them, because a socket's buffer fits only a limited number of one-byte writes.
	maxReadinessBytes = 64
	// pollInterval is the longest delay until a closed listener, or a signal for a blocked accept, is detected.
	pollInterval = 20 * time.Millisecond
	// errRestart is the kernel's ERESTARTSYS: run the signal handler, and then restart the system call if the handler
	// has SA_RESTART, or fail with EINTR.
	errRestart = unix.Errno(512)
)

// pendingConn is a connection that has not been accepted yet.
type pendingConn struct {
	fd                  int
	source, destination netip.AddrPort
}

func (n *Network) listen(s *socket) error {
	if !n.config.AllowLoopback {
		return n.deny(process.Listen, "", unix.EACCES)
	}
	if s.peerAddress.IsValid() {
		return unix.EINVAL
	}
	if !s.localAddress.IsValid() {
		if err := n.assignAddress(s, s.wildcardAddress()); err != nil {
			return err
		}
	}
	n.listeners[s] = true
	if n.pollTimer == nil {
		n.pollTimer = time.AfterFunc(pollInterval, n.pollListeners)
	}
	return nil
}

// connectToListener moves s.peerFD to the backlog of the listener for destination.
func (n *Network) connectToListener(s *socket, source, destination netip.AddrPort) error {
	candidates := n.findBoundSockets(destination.Port())
	index := slices.IndexFunc(candidates, func(candidate *socket) bool {
		return n.listeners[candidate] && canReceive(candidate.localAddress.Addr(), destination.Addr())
	})
	if index < 0 {
		return n.deny(process.DirectConnect, destination.String(), unix.ECONNREFUSED)
	}
	listener := candidates[index]
	listener.backlog = append(listener.backlog, pendingConn{s.peerFD, source, destination})
	s.peerFD = -1
	if len(listener.backlog) <= maxReadinessBytes {
		listener.signalReadable()
	}
	n.resumeBlockedAccepts(listener)
	return nil
}

func (s *socket) signalReadable() {
	_ = unix.Sendto(s.peerFD, []byte{0}, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, nil)
}

func (n *Network) accept(r *seccomp.Request, listener *socket) error {
	if getAcceptFlags(r)&^socketFlags != 0 || !n.listeners[listener] || listener.isShutDown() {
		return unix.EINVAL
	}
	if len(listener.backlog) > 0 {
		return n.acceptPendingConn(r, listener)
	}
	if flags, _ := unix.FcntlInt(uintptr(listener.localFD), unix.F_GETFL, 0); flags&unix.O_NONBLOCK != 0 {
		return unix.EAGAIN
	}
	listener.blockedAccepts = append(listener.blockedAccepts, r)
	return seccomp.ErrDeferred
}

func getAcceptFlags(r *seccomp.Request) int {
	if r.Number == unix.SYS_ACCEPT {
		return 0
	}
	return r.IntArg(3)
}

// acceptPendingConn responds to r with the oldest connection in the backlog of listener.
func (n *Network) acceptPendingConn(r *seccomp.Request, listener *socket) error {
	conn := listener.backlog[0]
	s := &socket{isIPv6: listener.isIPv6, localFD: conn.fd, peerFD: -1, localAddress: conn.destination, peerAddress: conn.source}
	if r.Args[1] != 0 {
		if err := writeSockaddr(r, s, s.peerAddress); err != nil {
			return err
		}
	}
	// The byte is consumed before the response, or the target could resume and still find the listener readable.
	shouldConsumeByte := len(listener.backlog) <= maxReadinessBytes
	if shouldConsumeByte {
		_, _, _ = unix.Recvfrom(listener.localFD, make([]byte, 1), unix.MSG_DONTWAIT)
	}
	if err := n.injectFD(r, s, getAcceptFlags(r)); err != nil {
		if shouldConsumeByte {
			listener.signalReadable()
		}
		return err
	}
	n.closeFD(&s.localFD)
	listener.backlog = listener.backlog[1:]
	return nil
}

func (n *Network) resumeBlockedAccepts(listener *socket) {
	for len(listener.blockedAccepts) > 0 && len(listener.backlog) > 0 {
		r := listener.blockedAccepts[0]
		listener.blockedAccepts = listener.blockedAccepts[1:]
		r.RespondDeferred(n.acceptPendingConn(r, listener))
	}
}

// pollListeners handles the events that the supervisor is not notified of: close or shutdown of a listener, and a
// signal for a thread that is blocked in accept.
func (n *Network) pollListeners() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pruneClosedSockets(maps.Keys(n.listeners))
	for listener := range n.listeners {
		if listener.isShutDown() {
			n.stopListening(listener)
		}
		listener.blockedAccepts = slices.DeleteFunc(listener.blockedAccepts, func(r *seccomp.Request) bool {
			if hasPendingSignal(int(r.ThreadID)) {
				r.RespondDeferred(errRestart)
			}
			return !r.IsIDValid()
		})
	}
	if len(n.listeners) == 0 {
		n.pollTimer = nil
		return
	}
	n.pollTimer.Reset(pollInterval)
}

func (n *Network) stopListening(s *socket) {
	for _, r := range s.blockedAccepts {
		r.RespondDeferred(unix.EINVAL)
	}
	for _, conn := range s.backlog {
		n.closeFD(&conn.fd)
	}
	s.blockedAccepts = nil
	s.backlog = nil
	delete(n.listeners, s)
}

// isShutDown reports whether the process has called shutdown, which programs use to wake a thread in accept.
func (s *socket) isShutDown() bool {
	pollFDs := []unix.PollFd{{Fd: int32(s.localFD), Events: unix.POLLRDHUP}}
	for {
		if _, err := unix.Poll(pollFDs, 0); !errors.Is(err, unix.EINTR) {
			return pollFDs[0].Revents != 0
		}
	}
}

// hasPendingSignal reports whether an unblocked signal is pending for a thread. From Linux 5.19, such a signal does not
// interrupt a supervised system call. A signal for the whole process counts only for its main thread.
func hasPendingSignal(threadID int) bool {
	status := procfs.ReadFileOrEmpty(threadID, "status")
	parseMask := func(name string) uint64 {
		mask, _ := strconv.ParseUint(status.Field(name), 16, 64)
		return mask
	}
	pending := parseMask("SigPnd")
	if status.IntField("Tgid") == int64(threadID) {
		pending |= parseMask("ShdPnd")
	}
	return pending&^parseMask("SigBlk") != 0
}
