package emulator

import (
	"crypto/tls"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
)

// closeTimeout limits the time to send a close frame to a client that has stopped reading.
const closeTimeout = time.Second

// socket is a server-side WebSocket that a test can drop or stall.
type socket struct {
	conn        *websocket.Conn
	messageType int       // of outgoing messages
	control     *terminal // non-nil if this is that terminal's control socket
	stalled     atomic.Bool
	writeMu     sync.Mutex
	closed      chan struct{}
	abort       func() // closes the TCP connection without a close frame; idempotent
}

// DropSockets closes every open WebSocket, which sends SIGHUP to its shell.
func (a *Azure) DropSockets() {
	for _, s := range a.listOpenSockets() {
		if code := a.options.DropCloseCode; code != 0 {
			s.close(code)
		}
		s.abort()
	}
}

// StallSockets makes every open WebSocket stop transferring data in both directions,
// including pong and close frames. New sockets are not affected.
func (a *Azure) StallSockets() {
	for _, s := range a.listOpenSockets() {
		s.stalled.Store(true)
	}
}

func (a *Azure) listOpenSockets() []*socket {
	a.socketsMu.Lock()
	defer a.socketsMu.Unlock()
	return slices.Collect(maps.Keys(a.sockets))
}

// acceptSocket upgrades the request to a WebSocket. On failure it writes an error response and returns nil.
// onClose runs when the connection is closed.
func (a *Azure) acceptSocket(w http.ResponseWriter, r *http.Request, control *terminal, onClose func(*socket)) *socket {
	// The lock covers the upgrade, so that once the client has seen it, DropSockets and SendControl find the socket.
	a.socketsMu.Lock()
	defer a.socketsMu.Unlock()
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return nil
	}
	conn.SetReadLimit(int64(a.options.MaxFrameBytes))
	s := &socket{conn: conn, messageType: websocket.TextMessage, control: control, closed: make(chan struct{})}
	if a.options.BinaryFrames {
		s.messageType = websocket.BinaryMessage
	}
	s.abort = sync.OnceFunc(func() {
		onClose(s)
		_ = conn.NetConn().(*tls.Conn).NetConn().Close()
		close(s.closed)
		a.socketsMu.Lock()
		defer a.socketsMu.Unlock()
		delete(a.sockets, s)
	})
	a.sockets[s] = struct{}{}
	return s
}

// send blocks on a stalled socket, as a write does once the buffers are full.
func (s *socket) send(data []byte) error {
	if s.stalled.Load() {
		<-s.closed
		return net.ErrClosed
	}
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	return s.conn.WriteMessage(s.messageType, data)
}

// close sends a close frame with code and closes the connection. It does nothing on a stalled socket.
func (s *socket) close(code int) {
	if !s.stalled.Load() {
		_ = s.conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(code, ""), time.Now().Add(closeTimeout))
		s.abort()
	}
}

// runReadLoop calls onMessage and onPing for the client's frames until the connection is closed.
func (s *socket) runReadLoop(onMessage func(messageType int, data []byte), onPing func()) {
	defer s.abort()
	pong := s.conn.PingHandler()
	s.conn.SetPingHandler(func(data string) error {
		if s.stalled.Load() {
			return nil
		}
		onPing()
		return pong(data)
	})
	s.conn.SetCloseHandler(func(code int, _ string) error {
		s.close(code)
		return nil
	})
	for {
		messageType, data, err := s.conn.ReadMessage()
		if s.stalled.Load() {
			_, _ = io.Copy(io.Discard, s.conn.NetConn())
			return
		}
		if err != nil {
			return
		}
		onMessage(messageType, data)
	}
}
