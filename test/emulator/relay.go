package emulator

import (
	"net/http"
	"strings"

	"github.com/gorilla/websocket"
)

// serveRelay routes a request to the console that its path names. On Azure Relay, WebSocket URLs have
// the $hc prefix and HTTP URLs do not. The older gateway never uses the prefix.
func (a *Azure) serveRelay(w http.ResponseWriter, r *http.Request) {
	if to := a.options.ConsoleRedirect; to != "" {
		http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		return
	}
	c := a.container.Load()
	isSocket := websocket.IsWebSocketUpgrade(r)
	prefix := c.path
	if isSocket && !a.options.Gateway {
		prefix = "/$hc" + prefix
	}
	rest, found := strings.CutPrefix(r.URL.Path, prefix+"/")
	if !found || !c.isListening() {
		writeError(w, http.StatusNotFound, "EndpointNotFound", "No listener is connected at this address.")
		return
	}
	if !a.options.Gateway {
		w.Header().Set("Via", "1.1 "+parseHostname(r))
	}

	// A ServeMux would normalize a double slash, which Azure rejects.
	var t *terminal
	if segments := strings.Split(rest, "/"); len(segments) > 1 && segments[0] == "terminals" {
		t = c.findTerminal(segments[1])
		if t == nil {
			writeError(w, http.StatusNotFound, "TerminalNotFound", "The terminal does not exist.")
			return
		}
		segments[1] = "{id}"
		rest = strings.Join(segments, "/")
	}
	switch {
	case !isSocket:
		c.serveConsole(w, r, rest, t)
	case rest == "terminals/{id}":
		t.serveSocket(w, r)
	case rest == "terminals/{id}/control" && !a.options.NoControlSocket:
		t.serveControl(w, r)
	default:
		writeNotFound(w, r)
	}
}
