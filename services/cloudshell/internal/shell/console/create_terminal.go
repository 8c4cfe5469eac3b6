package console

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/azshelter/azshelter/internal/telemetry"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/arm"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/timing"
)

const (
	terminalSizeQuery = "?cols=200&rows=50&version=2019-01-01"
	// reprovisionAttemptCount is the number of 404 responses after which the console's URL is requested again.
	reprovisionAttemptCount = 20
)

// unattachedTerminal is a terminal that has no WebSocket yet. Its exported fields are decoded from the response.
type unattachedTerminal struct {
	ID           string
	TokenUpdated bool

	console      Console
	creationTime time.Time
}

// getOrCreateTerminal prefers the cached terminal, because a console allows few terminals and one without a WebSocket
// cannot be closed.
func (c *Client) getOrCreateTerminal(ctx context.Context) (*unattachedTerminal, error) {
	cached, err := c.takeCachedTerminal(ctx)
	if cached != nil || err != nil {
		return cached, err
	}
	return c.createTerminal(ctx)
}

// takeCachedTerminal returns nil if there is none, or if it no longer exists. It also discards one that is older than
// IdleTimeout, in case that terminal itself causes the WebSocket's failures.
func (c *Client) takeCachedTerminal(ctx context.Context) (*unattachedTerminal, error) {
	cached := c.cachedTerminal.Swap(nil)
	if cached == nil || time.Since(cached.creationTime) >= c.timing.IdleTimeout {
		return nil, nil
	}
	// A resize succeeds only if the terminal still exists.
	resizeURL := cached.console.buildURL("terminals/"+url.PathEscape(cached.ID)+"/size") + terminalSizeQuery
	err := c.arm.Do(ctx, http.MethodPost, resizeURL, jsonObject{}, nil)
	if err == nil {
		return cached, nil
	}
	if arm.HasStatus(err, http.StatusTooManyRequests) {
		c.cachedTerminal.Store(cached)
		return nil, c.convertError(err)
	}
	return nil, nil
}

// createTerminal retries after a 404, which means that the container is either still starting or has been deleted.
func (c *Client) createTerminal(ctx context.Context) (*unattachedTerminal, error) {
	var console Console
	deadline := time.Now().Add(c.timing.StartTimeout)
	for attempt := 0; time.Now().Before(deadline); attempt++ {
		if attempt%reprovisionAttemptCount == 0 {
			var err error
			console, err = telemetry.WithSpan(ctx, "cloudshell console", c.ProvisionConsole)
			if err != nil {
				return nil, err
			}
		}
		terminal, err := c.postTerminal(ctx, console)
		if !arm.HasStatus(err, http.StatusNotFound) {
			return terminal, c.convertError(err)
		}
		if err := timing.Sleep(ctx, c.timing.RetryDelay); err != nil {
			return nil, c.convertError(err)
		}
	}
	return nil, c.newStartTimeoutError()
}

func (c *Client) postTerminal(ctx context.Context, console Console) (*unattachedTerminal, error) {
	terminal := &unattachedTerminal{console: console, creationTime: time.Now()}
	err := c.arm.Do(ctx, http.MethodPost, console.buildURL("terminals")+terminalSizeQuery+"&shell=bash", jsonObject{}, terminal)
	if err != nil {
		return nil, err
	}
	return terminal, nil
}
