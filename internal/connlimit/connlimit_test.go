package connlimit_test

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/azshelter/azshelter/internal/connlimit"
)

const testTimeout = time.Minute

type fixture struct {
	*testing.T
	listener net.Listener
	// accepted is closed when Accept fails.
	accepted chan net.Conn
}

func newFixture(t *testing.T, limit int) *fixture {
	t.Parallel()
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{T: t, listener: connlimit.New(limit).WrapListener(inner), accepted: make(chan net.Conn, 10)}
	t.Cleanup(func() { f.listener.Close() })
	go func() {
		defer close(f.accepted)
		for {
			server, err := f.listener.Accept()
			if err != nil {
				return
			}
			f.accepted <- server
		}
	}()
	return f
}

func (f *fixture) dial() net.Conn {
	client, err := net.DialTimeout("tcp", f.listener.Addr().String(), testTimeout)
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { client.Close() })
	return client
}

// waitForAccept returns nil if Accept failed.
func (f *fixture) waitForAccept() net.Conn {
	select {
	case server := <-f.accepted:
		return server
	case <-time.After(testTimeout):
		f.Fatal("Accept did not return")
		return nil
	}
}

func (f *fixture) connect() (client, server net.Conn) {
	client = f.dial()
	server = f.waitForAccept()
	f.Cleanup(func() { server.Close() })
	return client, server
}

func (f *fixture) assertRead(client net.Conn, timeout time.Duration, expected error) {
	f.Helper()
	_ = client.SetReadDeadline(time.Now().Add(timeout))
	_, err := client.Read(make([]byte, 1))
	if !errors.Is(err, expected) {
		f.Errorf("Read returned %v, expected %v", err, expected)
	}
}

func (f *fixture) assertClosed(client net.Conn) {
	f.Helper()
	f.assertRead(client, testTimeout, io.EOF)
}

// assertOpen waits for longer than the eviction delay.
func (f *fixture) assertOpen(client net.Conn) {
	f.Helper()
	f.assertRead(client, 500*time.Millisecond, os.ErrDeadlineExceeded)
}

func TestAccept_EvictsUnusedConnectionsFirstAndOldestFirst(t *testing.T) {
	f := newFixture(t, 3)
	keepAlive, server := f.connect()
	connlimit.BeginCall(server.LocalAddr())()
	older, _ := f.connect()
	newer, _ := f.connect()
	f.assertOpen(older)

	f.connect()
	f.assertClosed(older)
	f.assertOpen(newer)
	f.assertOpen(keepAlive)
}

func TestAccept_WaitsWhileEveryConnectionHasACall(t *testing.T) {
	f := newFixture(t, 1)
	active, server := f.connect()
	endCall := connlimit.BeginCall(server.LocalAddr())
	f.dial()
	f.assertOpen(active)
	if len(f.accepted) > 0 {
		t.Fatal("a connection was accepted over the limit")
	}
	endCall()
	f.waitForAccept().Close()
	f.assertClosed(active)
}

func TestConnectionClose_ReleasesItsSlot(t *testing.T) {
	f := newFixture(t, 1)
	_, server := f.connect()
	connlimit.BeginCall(server.LocalAddr())
	server.Close()
	client, _ := f.connect()
	f.assertOpen(client)
}

func TestListenerClose_EndsAWaitingAccept(t *testing.T) {
	f := newFixture(t, 1)
	_, server := f.connect()
	connlimit.BeginCall(server.LocalAddr())
	waiting := f.dial()
	f.assertOpen(waiting)
	f.listener.Close()
	if f.waitForAccept() != nil {
		t.Error("Accept returned a connection after Close")
	}
	f.assertClosed(waiting)
}
