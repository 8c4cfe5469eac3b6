package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/azshelter/azshelter/internal/panics"
)

const (
	bootstrapTag = "0"
	quitTimeout  = time.Second
	// maxInflightPages keeps short requests from queueing behind a long download.
	maxInflightPages = 4
)

// responseCount is shared by all connections, so that sequence numbers also order responses across a reconnect.
var responseCount atomic.Int64

// Conn is a connection to a running driver. It is safe for concurrent use.
type Conn struct {
	terminal        io.ReadWriteCloser
	nonce           string
	storeID         string
	responseTimeout time.Duration

	initialSessionDigests map[string]string

	requestLines  chan string
	pageSemaphore chan struct{}
	lastTag       atomic.Int64
	bytesRead     atomic.Int64
	closeCtx      context.Context // is cancelled, with the cause, when the connection is lost
	cancel        context.CancelCauseFunc
	goroutines    sync.WaitGroup

	mu      sync.Mutex                // guards pending
	pending map[string]chan *response // by tag
}

func newConn(terminal io.ReadWriteCloser, nonce string, responseTimeout time.Duration) *Conn {
	c := &Conn{
		terminal:        terminal,
		nonce:           nonce,
		responseTimeout: responseTimeout,
		requestLines:    make(chan string),
		pageSemaphore:   make(chan struct{}, maxInflightPages),
		pending:         map[string]chan *response{},
	}
	c.closeCtx, c.cancel = context.WithCancelCause(context.Background())
	c.goroutines.Go(c.readLoop)
	c.goroutines.Go(c.writeLoop)
	c.goroutines.Go(func() {
		<-c.Done()
		_ = terminal.Close()
	})
	return c
}

// Done returns a channel that is closed when the connection is lost.
func (c *Conn) Done() <-chan struct{} { return c.closeCtx.Done() }

// Err returns nil until Done is closed, and then an error that wraps ErrConnectionLost and the cause.
func (c *Conn) Err() error { return context.Cause(c.closeCtx) }

// Close makes the driver exit, which is the only way to free its terminal immediately. It blocks for up to quitTimeout.
// Jobs keep running.
func (c *Conn) Close() {
	timer := time.AfterFunc(quitTimeout, func() { c.fail(errClosed) })
	defer timer.Stop()
	select {
	case c.requestLines <- "quit\n":
	case <-c.Done():
	}
	c.goroutines.Wait()
}

func (c *Conn) fail(cause error) {
	c.cancel(fmt.Errorf("%w: %w", ErrConnectionLost, cause))
}

func (c *Conn) readLoop() {
	defer panics.RecoverAndCancel(slog.Default(), c.fail)
	scanner := frameScanner{nonce: c.nonce}
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := c.terminal.Read(buffer)
		c.bytesRead.Add(int64(n))
		scanErr := scanner.scan(buffer[:n], c.dispatchResponse)
		if err := errors.Join(scanErr, readErr); err != nil {
			c.fail(err)
			return
		}
	}
}

func (c *Conn) writeLoop() {
	for {
		select {
		case line := <-c.requestLines:
			if _, err := io.WriteString(c.terminal, line); err != nil {
				c.fail(err)
			}
		case <-c.Done():
			return
		}
	}
}

// dispatchResponse sends r to the channel that is registered for tag, and drops it if there is none.
func (c *Conn) dispatchResponse(tag string, r *response) {
	r.sequenceNumber = responseCount.Add(1)
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case c.pending[tag] <- r:
	default:
	}
}

func (c *Conn) newTag() string { return strconv.FormatInt(c.lastTag.Add(1), 10) }

// registerResponse returns a channel that receives the response with tag, until unregister is called.
func (c *Conn) registerResponse(tag string) (responses <-chan *response, unregister func()) {
	channel := make(chan *response, 1)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending[tag] = channel
	return channel, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.pending, tag)
	}
}

// sendRequest sends a request with a new tag, and waits for its response.
func (c *Conn) sendRequest(ctx context.Context, verb string, arguments ...any) (*response, error) {
	tag := c.newTag()
	fields := []string{verb, tag}
	for _, argument := range arguments {
		fields = append(fields, fmt.Sprint(argument))
	}
	return c.roundTrip(ctx, tag, strings.Join(fields, "|")+"\n")
}

// roundTrip sends line and waits for the response with tag.
func (c *Conn) roundTrip(ctx context.Context, tag, line string) (*response, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	responses, unregister := c.registerResponse(tag)
	defer unregister()
	watchdog := time.NewTicker(c.responseTimeout)
	defer watchdog.Stop()

	requestLines := c.requestLines
	previousBytesRead := c.bytesRead.Load()
	for {
		select {
		case requestLines <- line:
			requestLines = nil // disables this case
		case r := <-responses:
			return r, nil
		case <-watchdog.C:
			// WebSocket pongs show that the socket is open, but not that the driver is running.
			bytesRead := c.bytesRead.Load()
			if bytesRead == previousBytesRead {
				c.fail(ErrResponseTimeout)
			}
			previousBytesRead = bytesRead
		case <-c.Done():
			return nil, c.Err()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
