package tunnel

import (
	"errors"
	"fmt"
	"net"

	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
)

// Listener is the client's side of a tunnel. It is a net.Listener whose connections support deadlines.
type Listener struct {
	*mux
	backlog chan net.Conn
}

// NewListener returns a listener without connections. It must be closed.
func NewListener(send Send) *Listener {
	return &Listener{mux: newMux(send), backlog: make(chan net.Conn, maxConnectionCount)}
}

// HandleFrame processes a frame from the gRPC stream without blocking. An error is a protocol violation by the peer.
func (l *Listener) HandleFrame(frame *execv1.TunnelFrame) error {
	if !frame.GetOpen() {
		return l.dispatchFrame(frame)
	}
	tunnelConn, acceptedConn := net.Pipe()
	s, err := l.addStream(frame.GetConnection(), tunnelConn)
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("opening a connection: %w", err)
	}
	select {
	case l.backlog <- acceptedConn:
	default:
		acceptedConn.Close() // A TCP listener with a full backlog also drops the connection.
	}
	go s.run()
	return nil
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.backlog:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Addr implements net.Listener.
func (*Listener) Addr() net.Addr { return &net.UnixAddr{Net: "tunnel", Name: "tunnel"} }
