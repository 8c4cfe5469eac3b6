package redact

import (
	"encoding/json/jsontext"
	"errors"
	"io"
)

// maxBufferedBytes limits the input that a streamEditor has read and not yet written.
const maxBufferedBytes = 32 << 20

// ErrTooLarge means that CopyJSON would have to buffer more than its limit.
var ErrTooLarge = errors.New("a JSON string, or an object after its \"value\" member, exceeds the limit of 32 MiB")

// edit replaces the input bytes [start, end), unless replacement is nil.
type edit struct {
	start, end  int64
	replacement []byte
	// isPending stops the output at start, until later input decides on the replacement.
	isPending bool
}

func (e *edit) setReplacement(text string) {
	e.replacement, _ = jsontext.AppendQuote(nil, text) // Invalid UTF-8 becomes U+FFFD.
}

// streamEditor is the reader of a decoder. It writes what the decoder has read to dst, with edits applied.
type streamEditor struct {
	src io.Reader
	dst io.Writer
	// buffer has the input from bufferOffset on.
	buffer       []byte
	bufferOffset int64
	// checkedOffset is the end of the input for which edits is complete.
	checkedOffset int64
	// edits are in input order.
	edits     []*edit
	editCount int
	output    []byte
	// err is the first error other than io.EOF.
	err error
}

// Read flushes first, since src may block until the consumer has seen the previous value.
func (e *streamEditor) Read(p []byte) (int, error) {
	if e.err == nil {
		e.err = e.flush()
	}
	if e.err == nil && len(e.buffer) > maxBufferedBytes {
		e.err = ErrTooLarge
	}
	if e.err != nil {
		return 0, e.err
	}
	n, err := e.src.Read(p)
	e.buffer = append(e.buffer, p[:n]...)
	if !errors.Is(err, io.EOF) {
		e.err = err
	}
	return n, err
}

// flush writes the input up to checkedOffset or the first pending edit.
func (e *streamEditor) flush() error {
	e.output = e.output[:0]
	for len(e.edits) > 0 && !e.edits[0].isPending {
		change := e.edits[0]
		e.edits = e.edits[1:]
		if change.replacement != nil {
			e.output = append(e.output, e.consumeUntil(change.start)...)
			e.output = append(e.output, change.replacement...)
			e.consumeUntil(change.end)
			e.editCount++
		}
	}
	end := e.checkedOffset
	if len(e.edits) > 0 {
		end = e.edits[0].start
	}
	e.output = append(e.output, e.consumeUntil(end)...)
	if len(e.output) == 0 {
		return nil
	}
	_, err := e.dst.Write(e.output)
	return err
}

// consumeUntil removes and returns the input before offset.
func (e *streamEditor) consumeUntil(offset int64) []byte {
	consumed := e.buffer[:offset-e.bufferOffset]
	e.buffer = e.buffer[len(consumed):]
	e.bufferOffset = offset
	return consumed
}
