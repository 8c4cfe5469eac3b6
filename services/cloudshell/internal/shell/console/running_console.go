package console

import (
	"context"
	"net/http"
	"strings"

	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/arm"
)

// Connection is a caller of [Client.OpenTerminal].
type Connection interface {
	// IsConnected reports whether it has a terminal, or is opening one.
	IsConnected() bool
}

// UseRunningConsole calls use only if the user has a running console, and never provisions one. If connection has
// no terminal, it reserves one for the OpenTerminal in use, which then sends no provisioning request either.
func (c *Client) UseRunningConsole(ctx context.Context, connection Connection, use func() error) error {
	// Concurrent calls must share one terminal, because one without a WebSocket cannot be closed.
	if err := c.reservationLock.Acquire(ctx, 1); err != nil {
		return c.convertError(err)
	}
	defer c.reservationLock.Release(1)
	if connection.IsConnected() {
		return use()
	}

	terminal, err := c.takeCachedTerminal(ctx)
	if err == nil && terminal == nil {
		terminal, err = c.createTerminalIfRunning(ctx)
	}
	if terminal == nil {
		return err
	}
	c.cachedTerminal.Store(terminal)
	return use()
}

// createTerminalIfRunning returns nil if there is no console, or if it is starting or has stopped.
func (c *Client) createTerminalIfRunning(ctx context.Context) (*unattachedTerminal, error) {
	var response consoleResponse
	err := c.arm.Do(ctx, http.MethodGet, c.cloud.ARMEndpoint()+consolePath, nil, &response)
	if arm.HasStatus(err, http.StatusNotFound) {
		return nil, nil
	}
	if err != nil || !strings.EqualFold(response.Properties.ProvisioningState, "succeeded") {
		return nil, c.convertError(err)
	}
	console, err := c.validateConsole(response.Properties.URI)
	if err != nil {
		return nil, err
	}
	terminal, err := c.postTerminal(ctx, console)
	if arm.HasStatus(err, http.StatusNotFound) {
		return nil, nil // Resource Manager still lists the console, but no container listens at its URL.
	}
	return terminal, c.convertError(err)
}
