// Package timing groups the timeouts and intervals of the Cloud Shell client in one struct, so that tests can
// shorten them.
package timing

import (
	"context"
	"time"
)

// Timing contains the timeouts and intervals of the Cloud Shell client.
type Timing struct {
	// RetryDelay is the initial backoff before an Azure request is retried.
	RetryDelay time.Duration
	// StartTimeout is how long a console may take to start.
	StartTimeout time.Duration
	// ReadTimeout is how long a WebSocket may receive no message or pong.
	ReadTimeout time.Duration
	// ResponseTimeout is how long the driver may send nothing while a request is pending.
	ResponseTimeout time.Duration
	// PollInterval is how often a job's status is polled when its exit notification may not arrive.
	PollInterval time.Duration
	// ReconnectGracePeriod is how long past its timeout a call may keep reconnecting.
	ReconnectGracePeriod time.Duration
	// MaintenanceInterval is how often expired jobs are removed and tokens are refreshed.
	MaintenanceInterval time.Duration
	// KeepAliveInterval is how often a keepAlive request is sent to the console while a job is running.
	KeepAliveInterval time.Duration
	// IdleTimeout is how long a terminal stays open without a call or a running job.
	IdleTimeout time.Duration
	// MinJobRetention is the minimum time for which a finished job is kept.
	MinJobRetention time.Duration
	// MaxJobRetention is the maximum time for which a finished job is kept.
	MaxJobRetention time.Duration
}

// Default returns the production values.
func Default() Timing {
	return Timing{
		RetryDelay:           500 * time.Millisecond,
		StartTimeout:         5 * time.Minute,
		ReadTimeout:          10 * time.Second,
		ResponseTimeout:      30 * time.Second,
		PollInterval:         250 * time.Millisecond,
		ReconnectGracePeriod: 30 * time.Second,
		MaintenanceInterval:  15 * time.Second,
		KeepAliveInterval:    5 * time.Minute,
		IdleTimeout:          5 * time.Minute,
		MinJobRetention:      5 * time.Minute,
		MaxJobRetention:      2 * time.Hour,
	}
}

// Sleep waits for delay, or returns ctx.Err() if ctx is done first.
func Sleep(ctx context.Context, delay time.Duration) error {
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
