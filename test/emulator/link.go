package emulator

import (
	"bytes"
	"context"
	"net"
	"sync"
	"time"
)

const (
	packetBytes     = 16 << 10
	packetsInFlight = 1024
	// sendBufferDuration is how far a sender may get ahead of a bandwidth-limited link. The buffer keeps
	// the link saturated even when timers fire late.
	sendBufferDuration = 30 * time.Millisecond
)

// link emulates the latency and bandwidth of the network between a client and Azure.
type link struct{ up, down direction }

// newLink returns nil if o sets neither latency nor a bandwidth limit.
func newLink(o Options) *link {
	if o.RoundTrip == 0 && o.BytesPerSecond == 0 {
		return nil
	}
	return &link{
		up:   direction{delay: o.RoundTrip / 2, bytesPerSecond: o.BytesPerSecond},
		down: direction{delay: o.RoundTrip / 2, bytesPerSecond: o.BytesPerSecond},
	}
}

// wrapConn returns a connection that exchanges data with client through the link.
func (l *link) wrapConn(ctx context.Context, goroutines *sync.WaitGroup, client net.Conn) net.Conn {
	linkEnd, serverEnd := net.Pipe()
	context.AfterFunc(ctx, func() { _ = client.Close() })
	l.up.forward(ctx, goroutines, client, linkEnd)
	l.down.forward(ctx, goroutines, linkEnd, client)
	return serverEnd
}

// direction is one direction of a link. It delays each packet independently, so many can be in flight.
type direction struct {
	delay          time.Duration
	bytesPerSecond int

	mu        sync.Mutex
	busyUntil time.Time
}

type packet struct {
	data    []byte
	arrival time.Time
}

// forward copies each packet from source to destination at its arrival time, and closes destination after EOF.
func (l *direction) forward(ctx context.Context, goroutines *sync.WaitGroup, source, destination net.Conn) {
	packets := make(chan packet, packetsInFlight)
	goroutines.Go(func() {
		defer close(packets)
		buffer := make([]byte, packetBytes)
		for {
			n, err := source.Read(buffer)
			sent := l.reserveBandwidth(n)
			packets <- packet{bytes.Clone(buffer[:n]), sent.Add(l.delay)}
			if err != nil {
				return
			}
			sleep(ctx, time.Until(sent)-sendBufferDuration)
		}
	})
	goroutines.Go(func() {
		defer destination.Close()
		for p := range packets {
			sleep(ctx, time.Until(p.arrival))
			if len(p.data) > 0 {
				// If the receiver has disconnected, the opposite direction closes the sender's connection.
				_, _ = destination.Write(p.data)
			}
		}
	})
}

// reserveBandwidth schedules the transmission of n bytes, and returns the time at which it completes.
func (l *direction) reserveBandwidth(n int) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); l.busyUntil.Before(now) {
		l.busyUntil = now
	}
	if l.bytesPerSecond > 0 {
		l.busyUntil = l.busyUntil.Add(time.Duration(n) * time.Second / time.Duration(l.bytesPerSecond))
	}
	return l.busyUntil
}

func sleep(ctx context.Context, d time.Duration) {
	if d <= 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
