//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"google.golang.org/grpc/metadata"

	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/test/harness"
)

// caller has the MCP and gRPC clients of one API key.
type caller struct {
	*deployment
	key, url string
	mcp      *harness.Client
	exec     execv1.ExecServiceClient
}

func (d *deployment) newCaller(i int) caller {
	headers := http.Header{
		"Authorization": {"Bearer " + formatAPIKey(i)},
		"Azure-Token":   {d.azure.Token("https://management.core.windows.net/")},
	}
	url := d.servers[front].Address
	mcpClient := harness.NewHTTPClientWithTransport(url, d.httpTransport, headers)
	return caller{d, formatAPIKey(i), url, mcpClient, execv1.NewExecServiceClient(d.execConn)}
}

func (c caller) newAuthenticatedContext(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+c.key), timeout)
}

// repeatAction calls action at random intervals that average meanInterval, until ctx ends or action fails.
func (c caller) repeatAction(ctx context.Context, meanInterval time.Duration, action func() error) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(rand.N(2 * meanInterval)):
		}
		if err := action(); err != nil {
			return fmt.Errorf("%s: %w", c.key, err)
		}
	}
}
