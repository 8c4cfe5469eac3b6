package runner

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// drainTimeout is how long an orphaned process may keep writing before it is killed.
	drainTimeout = 100 * time.Millisecond
	// idleReadTimeout closes a pipe that is still open after the kill and delivers no data. Its writer is a process
	// that has left the process group, which is possible only without a sandbox.
	idleReadTimeout = 500 * time.Millisecond
	// pipeCapacityBytes is the default capacity of a pipe on Linux.
	pipeCapacityBytes = 64 << 10
)

var bufferPool = sync.Pool{New: func() any { return new([pipeCapacityBytes]byte) }}

// streams connects Command.Stdin, Stdout and Stderr to the processes through pipes.
type streams struct {
	stdio                     // the ends that processes inherit
	stdinWriter *os.File      // nil if Command.Stdin is nil
	outputs     [2]outputPipe // stdout and stderr
	drained     chan struct{} // closed when both outputs have been copied
}

type outputPipe struct {
	reader *os.File
	// readSequence is incremented before and after each Read, so it is odd during one.
	readSequence atomic.Int64
}

// openStreams creates the pipes and starts the goroutines that copy them.
func openStreams(command Command) (*streams, error) {
	s := &streams{drained: make(chan struct{})}
	var stdinErr, stdoutErr, stderrErr error
	if command.Stdin == nil {
		s.stdin, stdinErr = os.Open(os.DevNull)
	} else {
		s.stdin, s.stdinWriter, stdinErr = os.Pipe()
	}
	s.outputs[0].reader, s.stdout, stdoutErr = os.Pipe()
	s.outputs[1].reader, s.stderr, stderrErr = os.Pipe()
	if err := errors.Join(stdinErr, stdoutErr, stderrErr); err != nil {
		closeAll(s.stdin, s.stdinWriter, s.stdout, s.stderr, s.outputs[0].reader, s.outputs[1].reader)
		return nil, err
	}
	if s.stdinWriter != nil {
		go func() {
			// After an error the pipe stays open, because EOF would make truncated input appear complete.
			if _, err := io.Copy(s.stdinWriter, command.Stdin); err == nil {
				s.stdinWriter.Close()
			}
		}()
	}
	var drainedCount atomic.Int32
	for i, destination := range []io.Writer{command.Stdout, command.Stderr} {
		go func() {
			s.outputs[i].copyTo(destination)
			if drainedCount.Add(1) == int32(len(s.outputs)) {
				close(s.drained)
			}
		}()
	}
	return s, nil
}

func (o *outputPipe) copyTo(destination io.Writer) {
	defer o.reader.Close()
	buffer := bufferPool.Get().(*[pipeCapacityBytes]byte)
	defer bufferPool.Put(buffer)
	for {
		o.readSequence.Add(1)
		byteCount, err := o.reader.Read(buffer[:])
		o.readSequence.Add(1)
		if err != nil {
			return
		}
		if _, err := destination.Write(buffer[:byteCount]); err != nil {
			return
		}
	}
}

// drainAndClose waits up to drainTimeout for EOF on both outputs, calls killProcesses, and returns when all output
// has been written.
func (s *streams) drainAndClose(ctx context.Context, killProcesses func()) {
	closeAll(s.stdin, s.stdout, s.stderr)
	defer closeAll(s.stdinWriter)
	isDrained := s.waitUntilDrained(drainTimeout)
	killProcesses()
	for !isDrained {
		previous := [2]int64{s.outputs[0].readSequence.Load(), s.outputs[1].readSequence.Load()}
		isDrained = s.waitUntilDrained(idleReadTimeout)
		for i := range s.outputs {
			current := s.outputs[i].readSequence.Load()
			// Only time spent in Read counts as idle: a slow destination receives all remaining output.
			isIdle := current == previous[i] && current%2 == 1
			isWritingAfterCancel := ctx.Err() != nil && current > previous[i]+2
			if isIdle || isWritingAfterCancel {
				s.outputs[i].reader.Close()
			}
		}
	}
}

func (s *streams) waitUntilDrained(timeout time.Duration) (isDrained bool) {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case <-s.drained:
		return true
	case <-timer.C:
		return false
	}
}

// closeAll closes files, which may include nil.
func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}
