// Package limits defines the size limits and timeouts that all services share.
package limits

import (
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
)

const (
	// DefaultOutputBytes keeps a result under the 1 MB that MCP clients accept.
	DefaultOutputBytes = 128 << 10
	// MaxOutputBytes limits each of stdout and stderr in one response.
	MaxOutputBytes = 16 << 20
	// MaxCommandBytes limits a script, or all arguments together.
	MaxCommandBytes = 1 << 20
	// MaxStdinBytes limits the stdin of one request.
	MaxStdinBytes = 8 << 20
	// MaxHeaderBytes limits a request's headers, which may contain several tokens.
	MaxHeaderBytes = 128 << 10
	// StdinWindow is the number of unacknowledged stdin messages that a streaming RPC buffers.
	StdinWindow = 16
)

// CallLimits are the configured limits of each call.
type CallLimits struct {
	DefaultTimeout time.Duration
	MaxTimeout     time.Duration
	// OutputBytes limits each of stdout and stderr in a result.
	OutputBytes int
}

// ResolveTimeout returns requested, or DefaultTimeout if requested is nil, capped at MaxTimeout.
func (c CallLimits) ResolveTimeout(requested *durationpb.Duration) (time.Duration, error) {
	if requested == nil {
		return min(c.DefaultTimeout, c.MaxTimeout), nil
	}
	if requested.AsDuration() <= 0 {
		return 0, errors.New("the timeout must be more than zero")
	}
	return min(requested.AsDuration(), c.MaxTimeout), nil
}
