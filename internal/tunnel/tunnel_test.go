package tunnel

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
)

// These tests run under synctest, which fails on a deadlock or a leaked goroutine.

func newConnectedPair(t *testing.T) (dial func() net.Conn, listener *Listener) {
	var forwarder *Forwarder
	reportError := func(err error) error {
		if err != nil {
			t.Error(err)
		}
		return err
	}
	listener = NewListener(func(frame *execv1.TunnelFrame) error { return reportError(forwarder.HandleFrame(frame)) })
	forwarder = NewForwarder(func(frame *execv1.TunnelFrame) error { return reportError(listener.HandleFrame(frame)) })
	t.Cleanup(func() {
		forwarder.Close()
		listener.Close()
	})
	return func() net.Conn {
		clientConn, forwardedConn := net.Pipe()
		go forwarder.Forward(forwardedConn)
		return clientConn
	}, listener
}

func TestForward_DeliversAllDataAboveConnectionLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dial, listener := newConnectedPair(t)
		go func() {
			for {
				conn, err := listener.Accept()
				if err != nil {
					return
				}
				go func() { _, _ = io.Copy(conn, conn) }()
			}
		}()
		var clients sync.WaitGroup
		for range 2 * maxConnectionCount {
			clients.Go(func() {
				sent := bytes.Repeat([]byte(rand.Text()), 12_000)
				conn := dial()
				defer conn.Close()
				go func() { _, _ = conn.Write(sent) }()
				echoed := make([]byte, len(sent))
				if _, err := io.ReadFull(conn, echoed); err != nil || !bytes.Equal(sent, echoed) {
					t.Errorf("the echo differs (%v)", err)
				}
			})
		}
		clients.Wait()
	})
}

func TestForward_UnreadConnectionBlocksOnlyItsWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dial, listener := newConnectedPair(t)
		stalled := dial()
		unread, _ := listener.Accept()
		_ = stalled.SetWriteDeadline(time.Now().Add(time.Minute))
		written, err := stalled.Write(make([]byte, 8<<20))
		if !errors.Is(err, os.ErrDeadlineExceeded) || written > (windowFrameCount+1)*maxDataBytes {
			t.Errorf("wrote %d bytes to an unread connection (%v)", written, err)
		}

		go func() { _ = http.Serve(listener, http.NotFoundHandler()) }()
		other := dial()
		_, _ = io.WriteString(other, "GET / HTTP/1.0\r\n\r\n")
		if response, _ := io.ReadAll(other); !bytes.Contains(response, []byte("404 page not found")) {
			t.Errorf("another connection got %q", response)
		}

		stalled.Close()
		if received, _ := io.ReadAll(unread); len(received) != written {
			t.Errorf("%d of the %d bytes written before the close arrived", len(received), written)
		}
	})
}

func TestHandleFrame_RejectsProtocolViolation(t *testing.T) {
	type frames = []*execv1.TunnelFrame
	newOpenFrame := func(id uint64) *execv1.TunnelFrame {
		return &execv1.TunnelFrame{Connection: id, Event: &execv1.TunnelFrame_Open{Open: true}}
	}
	newDataFrame := func(size int) *execv1.TunnelFrame {
		return &execv1.TunnelFrame{Connection: 1, Event: &execv1.TunnelFrame_Data{Data: make([]byte, size)}}
	}
	closeFrame := &execv1.TunnelFrame{Connection: 1, Event: &execv1.TunnelFrame_Close{Close: true}}
	overWindow := frames{newOpenFrame(1)}
	var overConnectionLimit frames
	for id := range uint64(maxConnectionCount + 1) {
		overWindow = append(overWindow, newDataFrame(1))
		overConnectionLimit = append(overConnectionLimit, newOpenFrame(id))
	}
	for expectedMessage, frames := range map[string]frames{
		"is not open":          {newOpenFrame(1), closeFrame, newDataFrame(1)},
		"is already open":      {newOpenFrame(1), newOpenFrame(1)},
		"more than 32 KiB":     {newOpenFrame(1), newDataFrame(maxDataBytes + 1)},
		"are unacknowledged":   overWindow,
		"connections are open": overConnectionLimit,
		"than were sent":       {newOpenFrame(1), {Connection: 1, Event: &execv1.TunnelFrame_Taken{Taken: true}}},
		"is empty":             {newOpenFrame(1), {Connection: 1}},
	} {
		synctest.Test(t, func(t *testing.T) {
			listener := NewListener(func(*execv1.TunnelFrame) error { return nil })
			defer listener.Close()
			var err error
			for _, frame := range frames {
				err = errors.Join(err, listener.HandleFrame(frame))
			}
			if err == nil || !strings.Contains(err.Error(), expectedMessage) {
				t.Errorf("expected %q, got %v", expectedMessage, err)
			}
		})
	}
}
