package rpc

import (
	"context"
	"net"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/otel/metric/noop"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	_ "google.golang.org/grpc/balancer/ringhash" // Registers the policy of RingHashByCaller.
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/test/bufconn"

	"github.com/azshelter/azshelter/internal/loopback"
)

// maxResponseBytes exceeds the sum of stdout, stderr and the output files, which are limited to 16 MiB each.
const maxResponseBytes = 64 << 20

// Balancing is the load-balancing policy for the addresses of a DNS name, as a gRPC service config.
type Balancing string

const (
	// CallerHeader is used only for load balancing. A backend identifies the caller by the bearer token.
	CallerHeader = "azshelter-caller"

	// RoundRobin is for a stateless service.
	RoundRobin Balancing = `{"loadBalancingConfig":[{"round_robin":{}}]}`
	// RingHashByCaller sends all RPCs with the same CallerHeader to the same address.
	RingHashByCaller Balancing = `{"loadBalancingConfig":[` +
		`{"ring_hash_experimental":{"requestHashHeader":"` + CallerHeader + `"}}]}`
)

// Dial returns a client of the service at host:port. It connects on first use.
// callOptions apply to every RPC.
func Dial(
	address string, tlsOptions TLSOptions, balancing Balancing, callOptions ...grpc.CallOption,
) (*grpc.ClientConn, error) {
	transportCredentials, err := tlsOptions.loadCredentials(address)
	if err != nil {
		return nil, err
	}
	options := []grpc.DialOption{grpc.WithTransportCredentials(transportCredentials), grpc.WithDefaultCallOptions(callOptions...)}
	if loopback.IsHost(address) {
		return newClient("passthrough:///"+address, options...)
	}
	resolverBuilder := pollingResolverBuilder{lookupHost: net.DefaultResolver.LookupHost, interval: lookupInterval}
	return newBalancedClient(address, balancing, resolverBuilder, options...)
}

func newBalancedClient(
	address string, balancing Balancing, resolverBuilder pollingResolverBuilder, options ...grpc.DialOption,
) (*grpc.ClientConn, error) {
	return newClient("dns:///"+address, append(options,
		grpc.WithResolvers(resolverBuilder),
		grpc.WithDefaultServiceConfig(string(balancing)),
		// A node that fails does not close its connections, so only a ping detects it.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 3 * minPingInterval}),
	)...)
}

// DialInMemory serves s inside this process and returns its client.
func (s *Server) DialInMemory() (*grpc.ClientConn, error) {
	listener := bufconn.Listen(256 << 10)
	go s.Serve(listener) //nolint:errcheck // It returns only when s stops.
	return newClient("passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
}

func newClient(target string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	tracingHandler := otelgrpc.NewClientHandler(otelgrpc.WithMeterProvider(noop.MeterProvider{}))
	return grpc.NewClient(target, append(options,
		grpc.WithNoProxy(),
		// A retry would run a command twice.
		grpc.WithDisableRetry(),
		grpc.WithConnectParams(grpc.ConnectParams{
			// gRPC's default backoff would delay reconnecting to a restarted backend by up to two minutes.
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 5 * time.Second,
		}),
		grpc.WithStaticStreamWindowSize(windowBytes),
		grpc.WithStaticConnWindowSize(4*windowBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxResponseBytes), grpc.WaitForReady(true)),
		grpc.WithUnaryInterceptor(invokeWithConnectTimeout),
		grpc.WithStreamInterceptor(openStreamWithConnectTimeout),
		grpc.WithStatsHandler(connectTimerHandler{redactingStatsHandler{tracingHandler}}),
	)...)
}
