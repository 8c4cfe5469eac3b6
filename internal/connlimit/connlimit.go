// Package connlimit limits the number of open client connections, so that they cannot exhaust file descriptors.
// At the limit, a new connection evicts an idle one. If every connection has a call in flight, it waits.
package connlimit

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// TransferTimeout is how long a client may take to send a request, or may leave a response unread.
const TransferTimeout = 2 * time.Minute

const (
	// Three quarters of the descriptors stay available to commands, backends and the admin listener.
	descriptorDivisor = 4
	// maxConnectionCount bounds memory where the descriptor limit is high.
	maxConnectionCount = 4096
	// evictionDelay lets a new client send its request, so that a burst of clients do not evict each other.
	evictionDelay = 250 * time.Millisecond
	retryInterval = 10 * time.Millisecond
)

// GetDefaultLimit returns a quarter of RLIMIT_NOFILE, and at most 4,096.
func GetDefaultLimit() int {
	return int(min(getDescriptorLimit()/descriptorDivisor, maxConnectionCount))
}

// Limiter applies one limit to any number of listeners.
type Limiter struct {
	limit int

	mu          sync.Mutex // guards connections
	connections map[*connection]struct{}
}

// New returns a limiter that admits limit connections, and at least one.
func New(limit int) *Limiter {
	return &Limiter{limit: max(limit, 1), connections: map[*connection]struct{}{}}
}

// WrapListener returns a listener whose connections count towards the limit.
func (l *Limiter) WrapListener(inner net.Listener) net.Listener {
	return &listener{Listener: inner, limiter: l}
}

// tryAdd registers c if the count is below the limit, or if another connection can be evicted.
func (l *Limiter) tryAdd(c *connection) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.connections) >= l.limit {
		evicted := l.findEvictable()
		if evicted == nil {
			return false
		}
		delete(l.connections, evicted)
		evicted.Conn.Close()
	}
	c.resetIdleTime()
	l.connections[c] = struct{}{}
	return true
}

// findEvictable returns the connection that has been idle longest, or nil. It prefers one that has never had a call,
// because closing a keep-alive connection can race with the client's next request.
func (l *Limiter) findEvictable() *connection {
	var unused, used *connection
	cutoff := int64(time.Since(startTime) - evictionDelay)
	for c := range l.connections {
		if c.activeCallCount.Load() > 0 || c.idleSince.Load() > cutoff {
			continue
		}
		oldest := &unused
		if c.isUsed.Load() {
			oldest = &used
		}
		if *oldest == nil || c.idleSince.Load() < (*oldest).idleSince.Load() {
			*oldest = c
		}
	}
	if unused != nil {
		return unused
	}
	return used
}

func (l *Limiter) remove(c *connection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.connections, c)
}

type listener struct {
	net.Listener
	limiter  *Limiter
	isClosed atomic.Bool
}

func (l *listener) Accept() (net.Conn, error) {
	inner, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &connection{Conn: inner, limiter: l.limiter}
	for !l.limiter.tryAdd(c) {
		if l.isClosed.Load() {
			inner.Close()
			return nil, net.ErrClosed
		}
		time.Sleep(retryInterval)
	}
	return c, nil
}

func (l *listener) Close() error {
	l.isClosed.Store(true)
	return l.Listener.Close()
}
