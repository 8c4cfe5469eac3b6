package emulator

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/gorilla/websocket"
)

// serveControl serves the terminal's control socket. It ignores messages from the client.
func (t *terminal) serveControl(w http.ResponseWriter, r *http.Request) {
	s := t.container.azure.acceptSocket(w, r, t, func(*socket) {})
	if s == nil {
		return
	}
	defer context.AfterFunc(t.ctx, func() { s.close(websocket.CloseNormalClosure) })()
	s.runReadLoop(func(int, []byte) {}, func() {})
}

// SendControl sends a message, such as {"audience": "url", "url": ...}, on every
// open control socket. The message is not queued for sockets that open later.
func (a *Azure) SendControl(message map[string]string) {
	data, _ := json.Marshal(message) // a map of strings cannot fail to encode
	for _, s := range a.listOpenSockets() {
		if s.control != nil && !s.control.hasEnded() && !s.stalled.Load() {
			_ = s.send(data)
		}
	}
}
