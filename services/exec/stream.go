package exec

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"syscall"
	"time"

	"github.com/azshelter/azshelter/internal/limits"
	"github.com/azshelter/azshelter/internal/panics"
	"github.com/azshelter/azshelter/internal/rpcerror"
	"github.com/azshelter/azshelter/internal/tunnel"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/services/exec/internal/call"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
)

const (
	maxStdinChunkBytes = 1 << 20
	// slowReaderTimeout is how long a client that does not read can keep a call open after the command was killed.
	slowReaderTimeout = 2 * time.Second
)

// Stream implements ExecService.
func (s *Service) Stream(server execv1.ExecService_StreamServer) error {
	first, err := server.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if first.GetStart() == nil {
		return statusCodes[errcode.InvalidRequest].Rejectf("The first message must be start.")
	}
	stream := newCallStream(server, s.config.Logger)
	defer stream.forwarder.Close()
	request := s.convertRequest(first.GetStart())
	request.Tunnel = stream.forwarder.Forward
	c, err := s.prepareCall(server.Context(), request)
	if err != nil {
		return err
	}
	stream.execution = c.execution
	go stream.receiveMessages()
	done := make(chan error, 1)
	go func() { done <- stream.runCall(c) }()
	return waitForResult(c, done)
}

// waitForResult returns the value from done, unless the call has ended and the client does not read. gRPC unblocks a
// pending Send only when the handler returns.
func waitForResult(c *rpcCall, done <-chan error) error {
	ctx := c.execution.Context()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	timeout := slowReaderTimeout
	if errors.Is(context.Cause(ctx), context.Canceled) {
		timeout += c.plan.Timeout // The command exited normally, and only the final message remains.
	}
	select {
	case err := <-done:
		return err
	case <-time.After(timeout):
		return statusCodes[errcode.DeadlineExceeded].Errorf(rpcerror.Executed,
			"The command was killed (%v), and the client did not read the rest of its output.", context.Cause(ctx))
	}
}

// callStream connects a command's standard streams, signals and tunnel to a gRPC stream.
type callStream struct {
	server    execv1.ExecService_StreamServer
	logger    *slog.Logger
	forwarder *tunnel.Forwarder
	// execution is set before any message is sent, or received after start.
	execution *call.Call

	sendMu      sync.Mutex // gRPC allows one Send at a time
	signals     chan syscall.Signal
	stdinChunks chan []byte
	// unreadStdin is the rest of the chunk that Read is consuming.
	unreadStdin []byte
	// isStdinClosed is used only by the goroutine of receiveMessages.
	isStdinClosed bool
}

func newCallStream(server execv1.ExecService_StreamServer, logger *slog.Logger) *callStream {
	s := &callStream{
		server:      server,
		logger:      logger,
		signals:     make(chan syscall.Signal),
		stdinChunks: make(chan []byte, limits.StdinWindow),
	}
	s.forwarder = tunnel.NewForwarder(func(frame *execv1.TunnelFrame) error {
		return s.send(&execv1.StreamResponse{Event: &execv1.StreamResponse_Tunnel{Tunnel: frame}})
	})
	return s
}

// runCall runs the command and sends the final result.
func (s *callStream) runCall(c *rpcCall) (err error) {
	defer panics.Recover(s.logger, &err)
	response, err := c.run(call.Streams{
		Stdin: io.MultiReader(bytes.NewReader(c.plan.Request.Stdin), s),
		Stdout: writerFunc(func(data []byte) error {
			return s.send(&execv1.StreamResponse{Event: &execv1.StreamResponse_Stdout{Stdout: data}})
		}),
		Stderr: writerFunc(func(data []byte) error {
			return s.send(&execv1.StreamResponse{Event: &execv1.StreamResponse_Stderr{Stderr: data}})
		}),
		Signals: s.signals,
	})
	if violation, ok := errors.AsType[protocolError](context.Cause(s.execution.Context())); ok {
		return statusCodes[errcode.InvalidRequest].Errorf(rpcerror.ExecutionUnknown, "%s The command was killed.", violation)
	}
	if err != nil {
		return err
	}
	return s.send(&execv1.StreamResponse{Event: &execv1.StreamResponse_End{End: response}})
}

// send is also called on the goroutines of the runner and the tunnel.
func (s *callStream) send(response *execv1.StreamResponse) (err error) {
	defer func() {
		if errors.Is(err, panics.ErrPanicked) {
			s.execution.Cancel(err)
		}
	}()
	defer panics.Recover(s.logger, &err)
	s.sendMu.Lock()
	defer s.sendMu.Unlock()
	if (response.GetStdinTaken() || response.GetTunnel() != nil) && s.execution.Context().Err() != nil {
		return io.EOF // No message may follow the final result.
	}
	return s.server.Send(response)
}

// protocolError is a client's violation of the stream protocol.
type protocolError string

func (e protocolError) Error() string { return string(e) }

// receiveMessages handles the client's messages until the call ends.
func (s *callStream) receiveMessages() {
	defer panics.RecoverAndCancel(s.logger, s.execution.Cancel)
	ctx := s.execution.Context()
	for ctx.Err() == nil {
		message, err := s.server.Recv()
		if errors.Is(err, io.EOF) {
			s.closeStdin()
			s.forwarder.Close()
			return
		}
		if err == nil {
			err = s.handleMessage(ctx, message)
		}
		if err != nil {
			// stdin stays open, so that the command does not treat partial input as complete.
			s.execution.Cancel(err)
		}
	}
}

// handleMessage returns a protocolError if message is invalid.
func (s *callStream) handleMessage(ctx context.Context, message *execv1.StreamRequest) error {
	switch event := message.GetEvent().(type) {
	case *execv1.StreamRequest_Stdin:
		if s.isStdinClosed || len(event.Stdin) > maxStdinChunkBytes {
			return protocolError("A stdin message followed close_stdin, or exceeded 1 MiB.")
		}
		sendUnlessDone(ctx, s.stdinChunks, event.Stdin)
	case *execv1.StreamRequest_CloseStdin:
		s.closeStdin()
	case *execv1.StreamRequest_Signal:
		// The enum's values are the signal numbers.
		if _, isKnown := execv1.Signal_name[int32(event.Signal)]; !isKnown || event.Signal == 0 {
			return protocolError("The signal is not one of the Signal enum.")
		}
		sendUnlessDone(ctx, s.signals, syscall.Signal(event.Signal))
	case *execv1.StreamRequest_Tunnel:
		if err := s.forwarder.HandleFrame(event.Tunnel); err != nil {
			return protocolError("In the tunnel, " + err.Error() + ".")
		}
	default:
		return protocolError("Only the first message may be start, and none may be empty.")
	}
	return nil
}

func (s *callStream) closeStdin() {
	if !s.isStdinClosed {
		s.isStdinClosed = true
		close(s.stdinChunks)
	}
}

func sendUnlessDone[T any](ctx context.Context, channel chan<- T, value T) {
	if ctx.Err() != nil {
		return
	}
	select {
	case channel <- value:
	case <-ctx.Done():
	}
}

// Read returns the client's stdin. It acknowledges each chunk that it dequeues, so that the client may send another.
func (s *callStream) Read(buffer []byte) (int, error) {
	for len(s.unreadStdin) == 0 {
		select {
		case chunk, isOpen := <-s.stdinChunks:
			if !isOpen {
				return 0, io.EOF
			}
			s.unreadStdin = chunk
			ack := &execv1.StreamResponse{Event: &execv1.StreamResponse_StdinTaken{StdinTaken: true}}
			if err := s.send(ack); err != nil {
				return 0, errors.Join(io.ErrUnexpectedEOF, err)
			}
		case <-s.execution.Context().Done():
			return 0, io.ErrUnexpectedEOF
		}
	}
	n := copy(buffer, s.unreadStdin)
	s.unreadStdin = s.unreadStdin[n:]
	return n, nil
}

// writerFunc is an [io.Writer] that passes each write to a function.
type writerFunc func(data []byte) error

func (f writerFunc) Write(data []byte) (int, error) { return len(data), f(data) }
