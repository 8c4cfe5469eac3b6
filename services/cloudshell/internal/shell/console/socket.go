package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/timing"
)

const (
	// Cloud Shell's message size limit is undocumented. Other clients send three times maxWriteBytes.
	maxWriteBytes    = 1024
	maxReadBytes     = 16 << 20
	handshakeTimeout = 30 * time.Second
)

var (
	errUpgradeRejected  = errors.New("the WebSocket upgrade was rejected")
	errTerminalAttached = errors.New("the terminal already has a WebSocket")
)

// socket is a WebSocket that sends pings to detect an unresponsive peer. One goroutine may read while another writes.
type socket struct {
	conn        *websocket.Conn
	readTimeout time.Duration
	// unread is the remainder of the last message.
	unread []byte
	// close is idempotent, and returns after the ping goroutine has exited.
	close func()
}

func (c *Client) dialSocket(ctx context.Context, socketURL string) (*socket, error) {
	// gorilla/websocket ignores cancellation during the handshake, so the connection is closed when ctx is done.
	stopWatching := func() bool { return false }
	defer func() { stopWatching() }()
	dialer := websocket.Dialer{
		Proxy:            c.transport.Proxy,
		HandshakeTimeout: handshakeTimeout,
		NetDialContext: func(dialCtx context.Context, network, address string) (net.Conn, error) {
			dialTCP := c.transport.DialContext
			if dialTCP == nil {
				dialTCP = new(net.Dialer).DialContext
			}
			conn, err := dialTCP(dialCtx, network, address)
			if err == nil {
				stopWatching = context.AfterFunc(ctx, func() { _ = conn.Close() })
			}
			return conn, err
		},
	}
	if config := c.transport.Clone().TLSClientConfig; config != nil {
		config.NextProtos = nil // An upgrade requires HTTP/1.1.
		dialer.TLSClientConfig = config
	}
	conn, response, err := dialer.DialContext(ctx, socketURL, nil) //nolint:bodyclose // The library has read and closed it.
	switch {
	case err == nil:
		return newSocket(conn, c.timing.ReadTimeout), nil
	case !errors.Is(err, websocket.ErrBadHandshake):
		return nil, cmp.Or(ctx.Err(), err)
	case response.StatusCode == http.StatusConflict:
		return nil, errTerminalAttached
	}
	return nil, errUpgradeRejected
}

func newSocket(conn *websocket.Conn, readTimeout time.Duration) *socket {
	s := &socket{conn: conn, readTimeout: readTimeout}
	conn.SetReadLimit(maxReadBytes)
	conn.SetPongHandler(func(string) error { return s.extendReadDeadline() })

	ctx, stopPings := context.WithCancel(context.Background())
	var pingGoroutine sync.WaitGroup
	pingGoroutine.Go(func() {
		for timing.Sleep(ctx, readTimeout/4) == nil {
			// If the write fails, no pong arrives and the read times out.
			_ = conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(readTimeout))
		}
	})
	s.close = func() {
		stopPings()
		_ = conn.Close()
		pingGoroutine.Wait()
	}
	return s
}

func (s *socket) extendReadDeadline() error {
	return s.conn.SetReadDeadline(time.Now().Add(s.readTimeout))
}

func (s *socket) readMessage() ([]byte, error) {
	if err := s.extendReadDeadline(); err != nil {
		return nil, err
	}
	_, data, err := s.conn.ReadMessage()
	if closeErr, ok := errors.AsType[*websocket.CloseError](err); ok {
		// Azure Relay's close reason may quote the URL.
		return nil, fmt.Errorf("the socket was closed with code %d", closeErr.Code)
	}
	return data, err
}

// Read returns io.EOF for an empty message, which the console sends when the shell exits.
func (s *socket) Read(p []byte) (int, error) {
	if len(s.unread) == 0 {
		message, err := s.readMessage()
		if err != nil || len(message) == 0 {
			return 0, cmp.Or(err, io.EOF)
		}
		s.unread = message
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// Write requires p to be ASCII, because it splits p into text messages at arbitrary bytes.
func (s *socket) Write(p []byte) (int, error) {
	written := 0
	for message := range slices.Chunk(p, maxWriteBytes) {
		if err := s.conn.WriteMessage(websocket.TextMessage, message); err != nil {
			return written, err
		}
		written += len(message)
	}
	return written, nil
}
