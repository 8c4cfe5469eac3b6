package emulator

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/gorilla/websocket"
)

// attachment copies data between a terminal and its WebSocket.
type attachment struct {
	terminal *terminal
	socket   *socket
	options  Options

	exited   atomic.Bool   // the shell exited on its own
	exitSent chan struct{} // closed once the exit message has been sent to the client
}

// serveSocket serves the terminal's WebSocket. It requires no credential other than the terminal ID in the URL.
func (t *terminal) serveSocket(w http.ResponseWriter, r *http.Request) {
	a := t.container.azure
	if t.upgradeCount.Add(1) <= int64(a.options.RejectedUpgrades) {
		writeError(w, http.StatusNotFound, "EndpointNotFound", "No listener is connected at this address.")
		return
	}
	if t.attached.Swap(true) {
		writeError(w, http.StatusConflict, "TerminalInUse", "The terminal already has a socket.")
		return
	}
	t.socketLost.Store(false)
	s := a.acceptSocket(w, r, nil, t.detach)
	if s == nil {
		t.attached.Store(false)
		return
	}
	at := &attachment{terminal: t, socket: s, options: a.options, exitSent: make(chan struct{})}
	defer context.AfterFunc(t.container.ctx, func() { s.close(websocket.CloseGoingAway) })()
	defer context.AfterFunc(t.ctx, at.onTerminalEnd)()
	a.goroutines.Go(at.sendOutput)
	s.runReadLoop(at.onMessage, at.onPing)
}

func (t *terminal) detach(s *socket) {
	t.socketLost.Store(true)
	o := t.container.azure.options
	switch {
	case t.shellLost.Load():
		t.end()
	case o.KeepStalledShells && s.stalled.Load():
	case o.Reattach:
		t.attached.Store(false)
	default:
		t.end()
	}
}

func (at *attachment) onTerminalEnd() {
	if !at.exited.Load() && at.terminal.container.ctx.Err() == nil {
		at.socket.close(websocket.CloseNormalClosure)
	}
}

func (at *attachment) onPing() {
	if at.options.PingsAreActivity {
		at.terminal.resetIdleTimer()
	}
}

func (at *attachment) onMessage(messageType int, data []byte) {
	switch {
	case at.exited.Load():
		select {
		case <-at.exitSent:
		case <-time.After(closeTimeout):
		}
		at.socket.close(websocket.CloseNormalClosure)
	case messageType == websocket.BinaryMessage && at.options.TextInputOnly:
		at.socket.close(websocket.CloseUnsupportedData)
	case messageType == websocket.TextMessage && !utf8.Valid(data):
		at.socket.close(websocket.CloseInvalidFramePayloadData)
	default:
		at.terminal.resetIdleTimer()
		select {
		case at.terminal.input <- data:
		case <-at.terminal.ctx.Done():
		case <-at.socket.closed:
		}
	}
}

func (at *attachment) sendOutput() {
	frames := newFramer(at.options)
	for {
		select {
		case <-at.socket.closed:
			return
		case data, running := <-at.terminal.output:
			if !running {
				at.sendExitMessage()
				return
			}
			for _, message := range frames.split(frames.merge(data, at.terminal.output)) {
				if at.socket.send(message) != nil {
					return
				}
			}
		}
	}
}

// sendExitMessage sends the empty message that reports that the shell exited on its own.
func (at *attachment) sendExitMessage() {
	if at.terminal.hasEnded() {
		return
	}
	at.exited.Store(true)
	at.terminal.end()
	_ = at.socket.send(nil)
	close(at.exitSent)
	if at.options.CloseOnExit {
		at.socket.close(websocket.CloseNormalClosure)
	}
}
