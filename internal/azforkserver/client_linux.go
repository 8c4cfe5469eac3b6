package azforkserver

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// importTimeout limits the wait for the fork server to import its modules.
	importTimeout = 5 * time.Minute
	// startTimeout limits the wait for a fork to report that it has started.
	startTimeout = 5 * time.Second
)

// Client is the client end of the socket that is a fork server's standard input.
type Client struct {
	control *net.UnixConn
	done    chan struct{}
}

// NewClient returns a client, and the standard input for the Python process that runs [Source]. The caller must
// close the file.
func NewClient() (*Client, *os.File, error) {
	control, stdin, err := newSocketPair()
	if err != nil {
		return nil, nil, err
	}
	c := &Client{control: control, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		_, _ = control.Read(make([]byte, 1))
	}()
	return c, stdin, nil
}

// Done returns a channel that is closed when the fork server exits, as it does after ten idle minutes.
func (c *Client) Done() <-chan struct{} { return c.done }

// Close makes the fork server exit once the current lease is closed.
func (c *Client) Close() { c.control.Close() }

// Lease is exclusive use of the fork server for one command.
type Lease struct {
	connection *net.UnixConn
	responses  *bufio.Reader
}

// AcquireLease waits until the fork server has finished its imports. The previous lease must be closed first.
func (c *Client) AcquireLease(ctx context.Context) (*Lease, error) {
	connection, serverEnd, err := newSocketPair()
	if err != nil {
		return nil, err
	}
	l := &Lease{connection: connection, responses: bufio.NewReader(connection)}
	defer context.AfterFunc(ctx, l.Close)()
	_ = connection.SetDeadline(time.Now().Add(importTimeout))
	err = sendFiles(c.control, "c", serverEnd)
	serverEnd.Close()
	if err == nil {
		err = l.scanResponse("ready\n")
	}
	if err != nil {
		l.Close()
		return nil, fmt.Errorf("waiting for the az fork server: %w", err)
	}
	return l, nil
}

// Request is one command.
type Request struct {
	// Arguments are the arguments after "az".
	Arguments []string
	Directory string
	// Variables are NAME=VALUE entries that the fork adds to the server's environment. They do not affect
	// settings that az reads at import time.
	Variables []string

	Stdin, Stdout, Stderr *os.File
}

// ErrNotStarted means that the command did not run, so the caller may run it in a new process.
var ErrNotStarted = errors.New("the az fork server did not start the command")

// Start returns once the command is running, as the leader of a new session.
func (l *Lease) Start(request Request) (pid int, err error) {
	fields := slices.Concat([]string{request.Directory}, request.Variables, []string{""}, request.Arguments)
	body := strings.Join(fields, "\x00")
	// A field that contains a NUL cannot be encoded.
	if strings.Count(body, "\x00") >= len(fields) {
		return 0, ErrNotStarted
	}
	_ = l.connection.SetDeadline(time.Now().Add(startTimeout))
	err = sendFiles(l.connection, fmt.Sprintf("%08d", len(body)), request.Stdin, request.Stdout, request.Stderr)
	if err == nil {
		_, _ = l.connection.Write([]byte(body))
	}
	err = l.scanResponse("started %d\n", &pid)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		// After CloseRead the fork's write of "started" fails, and it exits without running the command. It may
		// have written just before, so read once more.
		_ = l.connection.CloseRead()
		_ = l.connection.SetDeadline(time.Time{})
		err = l.scanResponse("started %d\n", &pid)
	}
	if err != nil {
		return 0, ErrNotStarted
	}
	_ = l.connection.SetDeadline(time.Time{})
	return pid, nil
}

// Wait returns the command's exit code, or 128 plus the signal number. An error means that the fork server has
// exited; the command may still be running.
func (l *Lease) Wait() (code int, err error) {
	if err := l.scanResponse("ended %d\n", &code); err != nil {
		return 0, fmt.Errorf("waiting for the command: %w", err)
	}
	if code < 0 {
		return 128 - code, nil
	}
	return code, nil
}

// Close kills the command if it is still running, and releases the fork server for the next lease.
func (l *Lease) Close() { l.connection.Close() }

// scanResponse reads one line and parses it with fmt.Sscanf.
func (l *Lease) scanResponse(format string, values ...any) error {
	line, err := l.responses.ReadSlice('\n')
	if err == nil {
		_, err = fmt.Sscanf(string(line), format, values...)
	}
	return err
}

func sendFiles(connection *net.UnixConn, message string, files ...*os.File) error {
	var fds []int
	for _, file := range files {
		fds = append(fds, int(file.Fd()))
	}
	_, _, err := connection.WriteMsgUnix([]byte(message), unix.UnixRights(fds...), nil)
	return err
}

func newSocketPair() (*net.UnixConn, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("socketpair: %w", err)
	}
	clientEnd := os.NewFile(uintptr(fds[0]), "socket")
	serverEnd := os.NewFile(uintptr(fds[1]), "socket")
	defer clientEnd.Close()
	connection, err := net.FileConn(clientEnd)
	if err != nil {
		serverEnd.Close()
		return nil, nil, err
	}
	return connection.(*net.UnixConn), serverEnd, nil
}
