package rpc

import (
	"context"
	"net"
	"slices"
	"time"

	"google.golang.org/grpc/resolver"
)

const (
	lookupInterval = 2 * time.Second
	lookupTimeout  = 10 * time.Second
)

// pollingResolverBuilder resolves a DNS name at a fixed interval. gRPC's own resolver queries only after a connection
// is lost, and at most every 30 seconds, so it misses a pod that is added and is late for one that is replaced.
type pollingResolverBuilder struct {
	lookupHost func(ctx context.Context, host string) ([]string, error)
	interval   time.Duration
}

func (pollingResolverBuilder) Scheme() string { return "dns" }

func (b pollingResolverBuilder) Build(
	target resolver.Target, conn resolver.ClientConn, _ resolver.BuildOptions,
) (resolver.Resolver, error) {
	host, port, err := net.SplitHostPort(target.Endpoint())
	if err != nil {
		host = target.Endpoint()
		port = "443"
	}
	ctx, cancel := context.WithCancel(context.Background())
	go b.pollAddresses(ctx, host, port, conn)
	return pollingResolver{cancel: cancel}, nil
}

// pollAddresses reports each change of host's addresses to conn until ctx is done.
func (b pollingResolverBuilder) pollAddresses(ctx context.Context, host, port string, conn resolver.ClientConn) {
	var previous []string
	ticks := time.Tick(b.interval)
	for {
		lookupCtx, cancel := context.WithTimeout(ctx, lookupTimeout)
		addresses, err := b.lookupHost(lookupCtx, host)
		cancel()
		slices.Sort(addresses)
		// During a DNS outage, the previous addresses stay in use.
		if err != nil && previous == nil {
			conn.ReportError(err)
		} else if err == nil && !slices.Equal(addresses, previous) {
			previous = addresses
			var state resolver.State
			for _, address := range addresses {
				state.Addresses = append(state.Addresses, resolver.Address{Addr: net.JoinHostPort(address, port)})
			}
			_ = conn.UpdateState(state)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

type pollingResolver struct{ cancel context.CancelFunc }

func (r pollingResolver) Close() { r.cancel() }

func (pollingResolver) ResolveNow(resolver.ResolveNowOptions) {}
