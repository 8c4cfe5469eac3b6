package driver

import (
	"bytes"
	"strings"
)

const (
	maxFrameBytes       = 16 << 20
	maxStatusBlockBytes = 4096
)

var (
	statusBlockStart = []byte("ie_us")
	statusBlockEnd   = []byte("ie_ue")
)

// frameScanner extracts response frames from terminal output, which may be split at any byte. It skips banners,
// prompts, and the status blocks that Cloud Shell may insert anywhere, even inside a frame.
type frameScanner struct {
	nonce string
	line  []byte
	// statusBlockBytes is the length of the unterminated status block at the end of line, or 0.
	statusBlockBytes int
}

// scan calls handleFrame for each frame that data completes.
func (s *frameScanner) scan(data []byte, handleFrame func(tag string, r *response)) error {
	for _, b := range data {
		s.line = append(s.line, b)
		switch {
		case s.statusBlockBytes > 0:
			s.statusBlockBytes++
			if bytes.HasSuffix(s.line, statusBlockEnd) {
				s.line = s.line[:len(s.line)-s.statusBlockBytes]
				s.statusBlockBytes = 0
			} else if s.statusBlockBytes > maxStatusBlockBytes {
				return errMalformedFrame
			}
		case b == 's' && bytes.HasSuffix(s.line, statusBlockStart):
			s.statusBlockBytes = len(statusBlockStart)
		case b == '\n':
			if err := s.parseLine(handleFrame); err != nil {
				return err
			}
		case len(s.line) > maxFrameBytes:
			return errMalformedFrame
		}
	}
	return nil
}

func (s *frameScanner) parseLine(handleFrame func(tag string, r *response)) error {
	_, frame, found := strings.Cut(string(s.line), s.nonce+"|")
	s.line = s.line[:0]
	if !found {
		return nil
	}
	frame, isComplete := strings.CutSuffix(strings.TrimRight(frame, "\r\n"), "|.")
	if !isComplete {
		return errMalformedFrame
	}
	fields := strings.Split(frame, "|")
	handleFrame(fields[0], &response{fields: fields[1:]})
	return nil
}
