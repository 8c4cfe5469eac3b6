package tunnel

import (
	"net"
	"sync/atomic"

	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
)

// Forwarder is exec's side of a tunnel, which opens the connections.
type Forwarder struct {
	*mux
	lastID atomic.Uint64
	// connSemaphore has an element for each connection until both sides have closed it.
	connSemaphore chan struct{}
}

// NewForwarder returns a forwarder without connections. It must be closed.
func NewForwarder(send Send) *Forwarder {
	return &Forwarder{mux: newMux(send), connSemaphore: make(chan struct{}, maxConnectionCount)}
}

// Forward copies data between conn and the tunnel, and returns after it has closed conn.
// If 64 connections are open, it first waits for one of them to close.
func (f *Forwarder) Forward(conn net.Conn) {
	defer conn.Close()
	select {
	case f.connSemaphore <- struct{}{}:
		defer func() { <-f.connSemaphore }()
	case <-f.closed:
		return
	}
	s, err := f.addStream(f.lastID.Add(1), conn)
	if err != nil {
		return
	}
	s.sendFrame(&execv1.TunnelFrame{Event: &execv1.TunnelFrame_Open{Open: true}})
	s.run()
}

// HandleFrame processes a frame from the gRPC stream without blocking. An error is a protocol violation by the peer.
func (f *Forwarder) HandleFrame(frame *execv1.TunnelFrame) error { return f.dispatchFrame(frame) }
