package emulator

import (
	"io"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// synctest provides a fake clock, so these durations do not depend on the machine.
func TestLink_AddsLatencyAndTransferTime(t *testing.T) {
	const size = 1 << 20
	for name, test := range map[string]struct {
		options  Options
		expected time.Duration
	}{
		"latency applies once": {Options{RoundTrip: 40 * time.Millisecond}, 20 * time.Millisecond},
		"transfer time is added": {
			Options{RoundTrip: 40 * time.Millisecond, BytesPerSecond: size}, 1020 * time.Millisecond,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var work sync.WaitGroup
				defer work.Wait()
				client, proxy := net.Pipe()
				server := newLink(test.options).wrapConn(t.Context(), &work, proxy)
				startTime := time.Now()
				work.Go(func() {
					_, _ = server.Write(make([]byte, size))
					_ = server.Close()
				})
				n, err := io.Copy(io.Discard, client)
				if elapsed := time.Since(startTime); n != size || err != nil || elapsed != test.expected {
					t.Errorf("got %d bytes and %v after %v, expected %d after %v", n, err, elapsed, size, test.expected)
				}
			})
		})
	}
}
