package console

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/azshelter/azshelter/internal/telemetry"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/timing"
)

const maxUpgradeAttemptCount = 10

// Terminal is a pseudoterminal in the console that runs bash. Read returns its output, and Write sends its input.
// While it is open, it also responds to the console's token requests.
type Terminal struct {
	*socket
	client  *Client
	console Console

	stopControl      context.CancelFunc
	controlGoroutine sync.WaitGroup

	mu sync.Mutex // guards pushedToken
	// pushedToken is the Resource Manager token that RefreshToken last sent to the console.
	pushedToken string
}

// OpenTerminal opens a new terminal, and starts the console if it is not running. ctx applies only until it returns.
func (c *Client) OpenTerminal(ctx context.Context) (*Terminal, error) {
	unattached, err := telemetry.WithSpan(ctx, "cloudshell terminal", c.getOrCreateTerminal)
	if err != nil {
		return nil, err
	}
	socketURL := unattached.console.buildSocketURL(unattached.ID)
	controlCtx, stopControl := context.WithCancel(context.Background())
	t := &Terminal{client: c, console: unattached.console, stopControl: stopControl}

	controlDialed := make(chan struct{})
	onDial := sync.OnceFunc(func() { close(controlDialed) })
	t.controlGoroutine.Go(func() { t.runControlSocket(controlCtx, socketURL+"/control", onDial) })

	t.socket, err = telemetry.WithSpan(ctx, "cloudshell socket", func(ctx context.Context) (*socket, error) {
		return c.dialWithRetry(ctx, socketURL)
	})
	if err != nil {
		if !errors.Is(err, errTerminalAttached) {
			c.cachedTerminal.Store(unattached)
		}
		stopControl()
		t.controlGoroutine.Wait()
		return nil, c.convertError(err)
	}
	if !unattached.TokenUpdated {
		t.RefreshToken(ctx)
	}
	// The console never repeats a token request that it made while no control socket was open.
	select {
	case <-controlDialed:
	case <-ctx.Done():
	}
	return t, nil
}

// dialWithRetry retries because a new terminal may reject its first few WebSocket upgrades.
func (c *Client) dialWithRetry(ctx context.Context, socketURL string) (*socket, error) {
	for range maxUpgradeAttemptCount {
		s, err := c.dialSocket(ctx, socketURL)
		if !errors.Is(err, errUpgradeRejected) {
			return s, err
		}
		if err := timing.Sleep(ctx, c.timing.RetryDelay); err != nil {
			return nil, err
		}
	}
	return nil, errcode.ConsoleUnavailable.Rejectf("Cloud Shell created a terminal but rejected its WebSocket %d times. "+
		"Check that the network or proxy allows WebSockets, then try again.", maxUpgradeAttemptCount)
}

// KeepAlive resets the console's idle timeout, as the Azure portal does.
func (t *Terminal) KeepAlive(ctx context.Context) error {
	err := t.client.arm.Do(ctx, http.MethodPost, t.console.buildURL("keepAlive"), jsonObject{}, nil)
	return t.client.convertError(err)
}

// Close closes the WebSockets. The console and its jobs keep running.
func (t *Terminal) Close() error {
	t.stopControl()
	t.close()
	t.controlGoroutine.Wait()
	return nil
}
