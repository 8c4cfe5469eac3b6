package tunnel

import (
	"bytes"
	"fmt"
	"net"
	"sync"

	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
)

// stream copies data between one local connection and the frames with its id.
type stream struct {
	mux  *mux
	id   uint64
	conn net.Conn
	// incoming has the received data that has not been written to conn yet.
	incoming chan []byte
	// unackedFrames is the send window. It has an element for each data frame that the peer has not acknowledged.
	unackedFrames chan struct{}

	isCloseSent     bool
	isCloseReceived bool
}

func newStream(m *mux, id uint64, conn net.Conn) *stream {
	return &stream{
		mux:           m,
		id:            id,
		conn:          conn,
		incoming:      make(chan []byte, windowFrameCount),
		unackedFrames: make(chan struct{}, windowFrameCount),
	}
}

// run returns when both sides have closed the connection, or the tunnel is closed.
func (s *stream) run() {
	var sender sync.WaitGroup
	sender.Go(s.copyToTunnel)
	s.copyFromTunnel()
	s.conn.Close()
	sender.Wait()
}

func (s *stream) copyToTunnel() {
	buffer := make([]byte, maxDataBytes)
	for {
		size, err := s.conn.Read(buffer)
		if size > 0 {
			select {
			case s.unackedFrames <- struct{}{}:
			case <-s.mux.closed:
				return
			}
			s.sendFrame(&execv1.TunnelFrame{Event: &execv1.TunnelFrame_Data{Data: bytes.Clone(buffer[:size])}})
		}
		if err != nil {
			break
		}
	}
	s.conn.Close()
	s.mux.mu.Lock()
	s.isCloseSent = true
	s.mux.removeIfClosed(s)
	s.mux.mu.Unlock()
	s.sendFrame(&execv1.TunnelFrame{Event: &execv1.TunnelFrame_Close{Close: true}})
}

func (s *stream) copyFromTunnel() {
	for {
		select {
		case data, isOpen := <-s.incoming:
			if !isOpen {
				return
			}
			// Data that a closed connection drops is acknowledged too, or the peer would block.
			_, _ = s.conn.Write(data)
			s.sendFrame(&execv1.TunnelFrame{Event: &execv1.TunnelFrame_Taken{Taken: true}})
		case <-s.mux.closed:
			return
		}
	}
}

func (s *stream) sendFrame(frame *execv1.TunnelFrame) {
	frame.Connection = s.id
	select {
	case <-s.mux.closed:
	default:
		if s.mux.send(frame) != nil {
			s.mux.Close()
		}
	}
}

func (s *stream) enqueueData(data []byte) error {
	if len(data) > maxDataBytes {
		return fmt.Errorf("a frame contains more than %d KiB", maxDataBytes>>10)
	}
	select {
	case s.incoming <- data:
		return nil
	default:
		return fmt.Errorf("more than %d frames of connection %d are unacknowledged", windowFrameCount, s.id)
	}
}

func (s *stream) handleAck() error {
	select {
	case <-s.unackedFrames:
		return nil
	default:
		return fmt.Errorf("connection %d acknowledged more frames than were sent", s.id)
	}
}
