//go:build linux

package emulator_test

import (
	"errors"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gorilla/websocket"
)

// socket is the client's end of a terminal or control socket.
type socket struct {
	*websocket.Conn
	c            *client
	console, url string
	unread       string
}

func buildSocketURL(console, id string) string {
	u, _ := url.Parse(console)
	if strings.Contains(u.Host, ".servicebus.") {
		u.Path = "/$hc" + u.Path
	}
	return "wss://" + u.Host + u.Path + "/terminals/" + id
}

// dial returns the HTTP status of the upgrade, and a socket if the status is 101.
func (c *client) dial(url string) (*socket, int) {
	c.t.Helper()
	transport := c.Transport()
	dialer := websocket.Dialer{
		Proxy:            transport.Proxy,
		TLSClientConfig:  transport.TLSClientConfig,
		HandshakeTimeout: testTimeout,
	}
	conn, response, err := dialer.Dial(url, nil)
	if errors.Is(err, websocket.ErrBadHandshake) {
		return nil, response.StatusCode
	}
	assertNoError(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	assertNoError(c.t, conn.SetReadDeadline(time.Now().Add(testTimeout)))
	assertNoError(c.t, conn.SetWriteDeadline(time.Now().Add(testTimeout)))
	return &socket{Conn: conn, c: c, url: url}, response.StatusCode
}

func (c *client) connect(url string) *socket {
	c.t.Helper()
	s, status := c.dial(url)
	assertEqual(c.t, status, 101)
	return s
}

func (c *client) assertUpgradeRejected(url string, expected int) {
	c.t.Helper()
	_, status := c.dial(url)
	assertEqual(c.t, status, expected)
}

func (c *client) openTerminal() *socket {
	c.t.Helper()
	console := c.provisionConsole()
	id := c.sendRequest("POST", console+terminalsPath, "{}").assertStatus(200, "").ID
	s := c.connect(buildSocketURL(console, id))
	s.console = console
	return s
}

func (s *socket) send(text string) {
	s.c.t.Helper()
	assertNoError(s.c.t, s.WriteMessage(websocket.TextMessage, []byte(text)))
}

func (s *socket) readMessage() string {
	s.c.t.Helper()
	_, data, err := s.ReadMessage()
	if err != nil {
		s.c.t.Fatalf("%v, after %q", err, s.unread)
	}
	return string(data)
}

// readUntil consumes the output up to and including marker, and returns the output before it.
func (s *socket) readUntil(marker string) string {
	s.c.t.Helper()
	for !strings.Contains(s.unread, marker) {
		s.unread += s.readMessage()
	}
	before, after, _ := strings.Cut(s.unread, marker)
	s.unread = after
	return before
}

// startCommand sends command between two markers. The empty quotes keep the terminal's echo from matching them.
func (s *socket) startCommand(command string) {
	s.c.t.Helper()
	s.send("echo BE''GIN; " + command + "; echo E''ND\n")
}

func (s *socket) readResult() string {
	s.c.t.Helper()
	s.readUntil("BEGIN\r\n")
	return strings.TrimSpace(strings.ReplaceAll(s.readUntil("END\r\n"), "\r\n", "\n"))
}

func (s *socket) runCommand(command string) string {
	s.c.t.Helper()
	s.startCommand(command)
	return s.readResult()
}

// runForPID runs a command that prints a process ID, and returns that ID.
func (s *socket) runForPID(command string) int {
	s.c.t.Helper()
	pid, err := strconv.Atoi(s.runCommand(command))
	assertNoError(s.c.t, err)
	return pid
}

// readCloseCode reads until the socket closes. A connection that closes without a close frame yields 1006.
func (s *socket) readCloseCode() int {
	s.c.t.Helper()
	for {
		_, _, err := s.ReadMessage()
		if closed, ok := errors.AsType[*websocket.CloseError](err); ok {
			return closed.Code
		}
		if errors.Is(err, syscall.ECONNRESET) {
			return websocket.CloseAbnormalClosure
		}
		assertNoError(s.c.t, err)
	}
}

func isAlive(pid int) bool { return syscall.Kill(pid, 0) == nil }
