package connlimit

import (
	"errors"
	"net"
	"sync/atomic"
	"time"
)

// startTime is the origin of idleSince, which must follow the monotonic clock.
var startTime = time.Now()

type connection struct {
	net.Conn
	limiter         *Limiter
	activeCallCount atomic.Int64
	isUsed          atomic.Bool  // whether it has ever had a call
	idleSince       atomic.Int64 // nanoseconds after startTime
}

// connectionAddr carries a connection to a handler. The local address is the one value that both net/http and gRPC
// pass from a connection to its requests, also through TLS.
type connectionAddr struct {
	net.Addr
	connection *connection
}

// BeginCall exempts the connection with localAddr from eviction until endCall. Call it only for a request that has
// arrived completely, so that a slow sender stays evictable. It ignores an address that is not from a Limiter.
func BeginCall(localAddr net.Addr) (endCall func()) {
	addr, isLimited := localAddr.(connectionAddr)
	if !isLimited {
		return func() {}
	}
	c := addr.connection
	c.activeCallCount.Add(1)
	c.isUsed.Store(true)
	return func() {
		c.resetIdleTime()
		c.activeCallCount.Add(-1)
	}
}

func (c *connection) resetIdleTime() { c.idleSince.Store(int64(time.Since(startTime))) }

func (c *connection) LocalAddr() net.Addr { return connectionAddr{c.Conn.LocalAddr(), c} }

// Write counts as activity, because gRPC sends a response after its handler has returned.
func (c *connection) Write(data []byte) (int, error) {
	if c.isUsed.Load() {
		defer c.resetIdleTime()
	}
	return c.Conn.Write(data)
}

// CloseWrite lets net/http deliver an error response to a client that is still sending its body.
func (c *connection) CloseWrite() error {
	tcp, isTCP := c.Conn.(*net.TCPConn)
	if !isTCP {
		return errors.ErrUnsupported
	}
	return tcp.CloseWrite()
}

func (c *connection) Close() error {
	defer c.limiter.remove(c)
	return c.Conn.Close()
}
