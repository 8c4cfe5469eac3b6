package jsonrpccodec

import (
	"bytes"
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	maxOutlineBytes       = 1 << 20
	maxOutlineStringBytes = 1 << 10
)

// Outline finds the request ids in a message that cannot be decoded, so that the client can match an error
// response to its request. It keeps each request's top-level members, and drops the content of nested values.
// It does not use jsontext, which buffers a whole string: the message may have any size, and the TypeScript SDK puts
// the id last.
type Outline struct {
	text        []byte
	depth       int
	isBatch     bool
	isInString  bool
	isEscaped   bool
	stringStart int // index in text
}

// Append scans the next part of the message.
func (o *Outline) Append(part []byte) {
	for _, character := range part {
		outerDepth := o.depth
		endsString := o.scanByte(character)
		requestDepth := 1
		if o.isBatch {
			requestDepth = 2
		}
		if min(outerDepth, o.depth) > requestDepth || len(o.text) >= maxOutlineBytes {
			continue
		}
		isLongString := (o.isInString || endsString) && len(o.text)-o.stringStart > maxOutlineStringBytes
		switch {
		case !isLongString:
			o.text = append(o.text, character)
		case endsString:
			o.text = append(o.text[:o.stringStart], "null"...)
		}
	}
}

// scanByte updates the depth and the string state.
func (o *Outline) scanByte(character byte) (endsString bool) {
	switch {
	case o.isEscaped:
		o.isEscaped = false
	case o.isInString:
		o.isEscaped = character == '\\'
		o.isInString = character != '"'
		return !o.isInString
	case character == '"':
		o.isInString = true
		o.stringStart = len(o.text)
	case character == '[' || character == '{':
		o.isBatch = o.isBatch || o.depth == 0 && character == '['
		o.depth++
	case character == ']' || character == '}':
		o.depth--
	}
	return false
}

// EncodeErrors returns an error response for each request with an id, or else one response with a null id.
func (o *Outline) EncodeErrors(code int64, message string) []byte {
	text := bytes.TrimPrefix(o.text, []byte(byteOrderMark))
	requests := make([]struct{ ID any }, 1)
	// Invalid JSON leaves the ids nil.
	if o.isBatch {
		_ = json.Unmarshal(text, &requests)
	} else {
		_ = json.Unmarshal(text, &requests[0])
	}
	var responses [][]byte
	for _, request := range requests {
		id, _ := jsonrpc.MakeID(request.ID)
		if id.IsValid() {
			responses = append(responses, EncodeError(id.Raw(), code, message))
		}
	}
	switch {
	case len(responses) == 0:
		return EncodeError(nil, code, message)
	case o.isBatch:
		return EncodeBatch(responses)
	}
	return responses[0]
}

// encodeErrorsForMessage is Outline.EncodeErrors for a complete message.
func encodeErrorsForMessage(data []byte, code int64, message string) []byte {
	var outline Outline
	outline.Append(data)
	return outline.EncodeErrors(code, message)
}
