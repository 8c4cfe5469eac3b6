// Package stdio serves MCP as newline-delimited JSON over an input and an output stream.
//
// It replaces the SDK's stdio transport, which has two problems. That transport closes the session at the first
// malformed line, which aborts all of the client's calls; this one responds with a JSON-RPC error and continues, also
// after an oversized line. It also drops pending responses when the input reaches EOF, so a script that pipes requests
// in would not receive them; this one writes responses until Close.
package stdio

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/azshelter/azshelter/services/front/internal/jsonrpccodec"
)

const readBufferBytes = 64 << 10

// Connection implements both mcp.Transport and mcp.Connection, for a single client.
type Connection struct {
	// Only Read uses these fields, and it is not called concurrently.
	in                    *bufio.Reader
	maxLineBytes          int
	queue                 []jsonrpc.Message
	shouldDetachArguments bool

	disconnected     chan struct{}
	markDisconnected func() // closes disconnected once
	closed           chan struct{}
	markClosed       func() // closes closed once
	pending          *pendingRequests

	writeMu sync.Mutex // prevents interleaved lines in out
	out     io.Writer
}

// New returns a connection that rejects lines longer than maxLineBytes.
func New(in io.Reader, out io.Writer, maxLineBytes int) *Connection {
	c := &Connection{
		in:           bufio.NewReaderSize(in, readBufferBytes),
		maxLineBytes: maxLineBytes,
		disconnected: make(chan struct{}),
		closed:       make(chan struct{}),
		pending:      newPendingRequests(),
		out:          out,
	}
	c.markDisconnected = sync.OnceFunc(func() { close(c.disconnected) })
	c.markClosed = sync.OnceFunc(func() { close(c.closed) })
	return c
}

// EnableArgumentDetaching makes Read apply jsonrpccodec.DetachArguments, and returns the source of those arguments.
// It must be called before the first Read.
func (c *Connection) EnableArgumentDetaching() jsonrpccodec.ArgumentSource {
	c.shouldDetachArguments = true
	return c.pending.getArguments
}

// Disconnected returns a channel that is closed when the client has closed either stream.
func (c *Connection) Disconnected() <-chan struct{} { return c.disconnected }

// Shutdown blocks until all responses have been written, the connection is closed, or ctx is done.
func (c *Connection) Shutdown(ctx context.Context) error {
	select {
	case <-c.pending.getDrainedChannel():
	case <-c.closed:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Connect implements mcp.Transport.
func (c *Connection) Connect(context.Context) (mcp.Connection, error) { return c, nil }

// SessionID implements mcp.Connection.
func (c *Connection) SessionID() string { return "" }

// Close implements mcp.Connection.
func (c *Connection) Close() error {
	c.markDisconnected()
	c.markClosed()
	return nil
}

// Read implements mcp.Connection. It responds to invalid lines itself, and returns only valid messages.
func (c *Connection) Read(context.Context) (jsonrpc.Message, error) {
	for len(c.queue) == 0 {
		line, oversized, err := c.readLine()
		switch {
		case oversized != nil:
			message := fmt.Sprintf("The request is over the limit of %d bytes. Nothing was run.", c.maxLineBytes)
			c.writeLine(oversized.EncodeErrors(jsonrpc.CodeInvalidRequest, message))
		case len(line) > 0:
			c.enqueueMessages(line)
		case err != nil:
			// Block until Close, because the SDK drops pending responses as soon as Read returns an error.
			c.markDisconnected()
			<-c.closed
			return nil, io.EOF
		}
	}
	message := c.queue[0]
	c.queue = c.queue[1:]
	return message, nil
}

// readLine returns the next line, or only its outline if it is longer than c.maxLineBytes.
func (c *Connection) readLine() (line []byte, oversized *jsonrpccodec.Outline, _ error) {
	for {
		chunk, err := c.in.ReadSlice('\n')
		if len(chunk) > cap(line)-len(line) {
			// append would grow a large slice by only 25%, and so copy a long line about five times.
			line = slices.Grow(line, max(len(chunk), len(line)))
		}
		line = append(line, chunk...)
		if oversized == nil && len(line) > c.maxLineBytes {
			oversized = &jsonrpccodec.Outline{}
		}
		if oversized != nil {
			oversized.Append(line)
			line = line[:0]
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return jsonrpccodec.TrimMessage(line), oversized, err
		}
	}
}

// enqueueMessages appends the valid messages in line to c.queue, and prepares error responses to the others.
func (c *Connection) enqueueMessages(line []byte) {
	rawMessages, isBatch := splitBatch(line)
	if len(rawMessages) > jsonrpccodec.MaxBatchSize {
		c.writeLine(jsonrpccodec.EncodeBatchTooLarge(line))
		return
	}
	// The SDK receives none of these messages until this method returns, so group needs no lock yet.
	group := &responseGroup{isBatch: isBatch}
	for _, rawMessage := range rawMessages {
		var arguments json.RawMessage
		if c.shouldDetachArguments {
			rawMessage, arguments = jsonrpccodec.DetachArguments(rawMessage)
		}
		message, errorResponse := jsonrpccodec.Decode(rawMessage)
		if request, ok := message.(*jsonrpc.Request); ok {
			errorResponse = c.trackRequest(request, arguments, group)
		}
		if errorResponse != nil {
			group.responses = append(group.responses, errorResponse)
		} else {
			c.queue = append(c.queue, message)
		}
	}
	c.writeLine(group.encodeIfComplete())
}

// splitBatch returns the elements of line if it is a non-empty JSON array, and otherwise line itself.
func splitBatch(line []byte) (rawMessages []json.RawMessage, isBatch bool) {
	if line[0] == '[' {
		err := json.Unmarshal(line, &rawMessages)
		if err == nil && len(rawMessages) > 0 {
			return rawMessages, true
		}
	}
	return []json.RawMessage{line}, false
}

// trackRequest records a call or a cancellation in c.pending. It returns an error response for a duplicate id.
func (c *Connection) trackRequest(
	request *jsonrpc.Request, arguments json.RawMessage, group *responseGroup,
) (errorResponse []byte) {
	if !request.IsCall() {
		if request.Method == "notifications/cancelled" {
			c.pending.markCancelled(request.Params)
		}
		return nil
	}
	if !c.pending.add(request.ID, arguments, group) {
		return jsonrpccodec.EncodeError(request.ID.Raw(), jsonrpc.CodeInvalidRequest, "A request with this id is still in flight.")
	}
	return nil
}

// Write implements mcp.Connection.
func (c *Connection) Write(_ context.Context, message jsonrpc.Message) error {
	line, err := jsonrpccodec.Encode(message)
	if err != nil {
		return err
	}
	if response, ok := message.(*jsonrpc.Response); ok {
		c.pending.complete(response.ID, line, c.writeLine)
	} else {
		c.writeLine(line)
	}
	return nil
}

// writeLine writes line and a newline, or nothing if line is nil.
func (c *Connection) writeLine(line []byte) {
	if line == nil {
		return
	}
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if _, err := c.out.Write(append(line, '\n')); err != nil {
		c.markDisconnected()
	}
}
