package front

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const progressInterval = time.Second

// startProgressNotifications sends the elapsed time every progressInterval if request has a progress token. This
// prevents idle timeouts in clients and proxies. No notification is sent after stop returns.
func startProgressNotifications(ctx context.Context, request *mcp.CallToolRequest) (stop func()) {
	token := request.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		startTime := time.Now()
		ticks := time.Tick(progressInterval)
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				elapsed := time.Since(startTime)
				// If the client has disconnected, the transport cancels the call.
				_ = request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
					ProgressToken: token,
					Progress:      elapsed.Seconds(),
					Message:       fmt.Sprintf("%s has been running for %s", request.Params.Name, elapsed.Round(time.Second)),
				})
			}
		}
	})
	return func() {
		cancel()
		wg.Wait()
	}
}
