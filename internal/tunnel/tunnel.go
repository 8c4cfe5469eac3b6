// Package tunnel multiplexes connections over the gRPC stream of an exec call, as TunnelFrame in exec.proto specifies.
//
// exec must never have the Azure tokens, so the proxy of a sandboxed az, which adds them, runs in the client. Returning
// az's connections over the call's own stream binds them to that call and to that client replica. The proxy therefore
// needs no listening port and no authentication of its own, exec needs no route to it, and az loses access when the
// call ends. A general multiplexer would need a byte stream, and its frames could not be specified in exec.proto for
// clients in other languages.
//
// exec passes each connection that az opens to a [Forwarder]. The client accepts them from a [Listener]:
//
//	listener := tunnel.NewListener(send)
//	defer listener.Close()
//	go proxy.Serve(listener)
//	// For each frame received from the gRPC stream:
//	err := listener.HandleFrame(frame)
package tunnel

import (
	"errors"
	"fmt"
	"net"
	"sync"

	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
)

// The product of these, 16 MiB, limits the data that one side buffers for the other.
const (
	maxConnectionCount = 64
	maxDataBytes       = 32 << 10
	windowFrameCount   = 8
)

// Send writes a frame to the gRPC stream. It is called concurrently, so it must acquire the lock that guards the
// gRPC stream's other messages.
type Send func(*execv1.TunnelFrame) error

// mux is the state that a Forwarder and a Listener have in common.
type mux struct {
	send   Send
	closed chan struct{}

	mu      sync.Mutex         // guards streams, and their isCloseSent and isCloseReceived
	streams map[uint64]*stream // nil after Close
}

func newMux(send Send) *mux {
	return &mux{send: send, closed: make(chan struct{}), streams: map[uint64]*stream{}}
}

// Close closes every connection. Call it when the gRPC stream has ended.
func (m *mux) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.streams != nil {
		close(m.closed)
	}
	for _, s := range m.streams {
		s.conn.Close()
	}
	m.streams = nil
	return nil
}

func (m *mux) addStream(id uint64, conn net.Conn) (*stream, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.streams == nil:
		return nil, net.ErrClosed
	case m.streams[id] != nil:
		return nil, fmt.Errorf("connection %d is already open", id)
	case len(m.streams) == maxConnectionCount:
		return nil, fmt.Errorf("more than %d connections are open", maxConnectionCount)
	}
	m.streams[id] = newStream(m, id, conn)
	return m.streams[id], nil
}

// dispatchFrame handles every frame type except open.
func (m *mux) dispatchFrame(frame *execv1.TunnelFrame) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.streams[frame.GetConnection()]
	isAck := frame.GetTaken()
	switch {
	case m.streams == nil, s == nil && isAck:
		return nil // The frame was in flight when the tunnel or the connection closed.
	case s == nil, s.isCloseReceived && !isAck:
		return fmt.Errorf("connection %d is not open", frame.GetConnection())
	}
	switch event := frame.GetEvent().(type) {
	case *execv1.TunnelFrame_Data:
		return s.enqueueData(event.Data)
	case *execv1.TunnelFrame_Taken:
		return s.handleAck()
	case *execv1.TunnelFrame_Close:
		s.isCloseReceived = true
		close(s.incoming)
		m.removeIfClosed(s)
		return nil
	}
	return errors.New("a frame is empty, or is an open frame from the client")
}

// removeIfClosed removes s once both sides have closed it. m.mu must be held.
func (m *mux) removeIfClosed(s *stream) {
	if s.isCloseSent && s.isCloseReceived {
		delete(m.streams, s.id)
	}
}
