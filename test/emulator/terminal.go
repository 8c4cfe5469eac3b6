package emulator

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync/atomic"
	"time"
)

var errTooManyTerminals = errors.New("too many terminals")

// terminal is one shell in a container. The shell starts before a WebSocket attaches to it.
type terminal struct {
	container    *container
	id           string
	shell        *shell
	input        chan []byte
	output       chan []byte // closed once the shell has exited
	activity     chan struct{}
	upgradeCount atomic.Int64
	attached     atomic.Bool
	// A terminal ends once it has lost both its socket and its shell, in either order.
	socketLost, shellLost atomic.Bool

	ctx context.Context
	end context.CancelFunc // makes supervise close the pty
}

func (c *container) openTerminal(program string, size windowSize) (*terminal, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return nil, errors.New("the container is stopping")
	}
	if len(c.listOpenTerminalsLocked()) >= c.azure.options.MaxTerminals {
		return nil, errTooManyTerminals
	}
	argv, err := c.prepareShellCommand(program)
	if err != nil {
		return nil, err
	}
	sh, err := startShell(argv, c.buildEnvironment(), c.home, size)
	if err != nil {
		return nil, err
	}
	t := &terminal{
		container: c,
		id:        strings.ToLower(rand.Text()),
		shell:     sh,
		input:     make(chan []byte, 1024), // large, so that a busy shell does not block the loop that sends pongs
		output:    make(chan []byte, 16),
		activity:  make(chan struct{}, 1),
	}
	t.ctx, t.end = context.WithCancel(c.ctx)
	c.terminals = append(c.terminals, t)
	c.azure.terminalsOpened.Add(1)
	c.azure.goroutines.Go(t.copyInput)
	c.azure.goroutines.Go(t.copyOutput)
	c.azure.goroutines.Go(t.supervise)
	return t, nil
}

func (t *terminal) hasEnded() bool { return t.ctx.Err() != nil }

// resetIdleTimer restarts the idle timeout.
func (t *terminal) resetIdleTimer() {
	select {
	case t.activity <- struct{}{}:
	default:
	}
}

// supervise ends the terminal after Options.IdleTimeout without activity, and closes the pty when the terminal ends.
func (t *terminal) supervise() {
	c := t.container
	for {
		select {
		case <-t.activity:
		case <-time.After(c.azure.options.IdleTimeout):
			if c.azure.options.IdleReplacesContainer && len(c.listOpenTerminals()) == 1 {
				c.azure.replaceIfCurrent(c)
			}
			t.end()
		case <-t.ctx.Done():
			t.shell.closePty()
			return
		}
	}
}

func (t *terminal) copyInput() {
	for {
		select {
		case data := <-t.input:
			t.shell.write(data)
		case <-t.ctx.Done():
			return
		}
	}
}

func (t *terminal) copyOutput() {
	defer close(t.output)
	for data := range t.shell.readOutput {
		if t.container.azure.options.OutputIsActivity {
			t.resetIdleTimer()
		}
		select {
		case t.output <- data:
		case <-t.ctx.Done():
			return
		}
	}
	t.shellLost.Store(true)
	if t.socketLost.Load() {
		t.end()
	}
}
