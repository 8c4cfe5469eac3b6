//go:build linux

package rpc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/internal/rpcerror"
)

const testTimeout = time.Minute

// testBackends emulates a headless Kubernetes Service: servers on one port of several loopback addresses.
type testBackends struct {
	*testing.T
	client healthv1.HealthClient
	port   string

	mu         sync.Mutex // guards readyHosts
	readyHosts []string
}

func forEachBalancing(t *testing.T, test func(*testBackends)) {
	for name, balancing := range map[string]Balancing{"round robin": RoundRobin, "ring hash": RingHashByCaller} {
		t.Run(name, func(t *testing.T) { test(newTestBackends(t, balancing)) })
	}
}

func newTestBackends(t *testing.T, balancing Balancing) *testBackends {
	reserved, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { reserved.Close() })
	b := &testBackends{T: t}
	_, b.port, _ = net.SplitHostPort(reserved.Addr().String())
	resolverBuilder := pollingResolverBuilder{b.lookupHost, 10 * time.Millisecond}
	conn, err := newBalancedClient("pods.test:"+b.port, balancing, resolverBuilder,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(ConnectTimeout{Duration: testTimeout}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	b.client = healthv1.NewHealthClient(conn)
	return b
}

func (b *testBackends) lookupHost(context.Context, string) ([]string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.readyHosts) == 0 {
		return nil, errors.New("no such host")
	}
	return slices.Clone(b.readyHosts), nil
}

func (b *testBackends) startServer(host string) (stop func()) {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, b.port))
	if err != nil {
		b.Fatal(err)
	}
	// Without authentication, the server would reject the authority pods.test. Health checks need no token.
	logger := slog.New(slog.DiscardHandler)
	server := NewServer(admission.New(policy.NewStaticSource(&policy.Policy{}), true, nil, logger), nil, logger)
	go server.Serve(listener) //nolint:errcheck // It returns when the server stops.
	b.Cleanup(server.Stop)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.readyHosts = append(b.readyHosts, host)
	return func() {
		server.GracefulStop()
		b.mu.Lock()
		defer b.mu.Unlock()
		b.readyHosts = slices.DeleteFunc(b.readyHosts, func(other string) bool { return other == host })
	}
}

// callServer returns the host that responded.
func (b *testBackends) callServer(caller int, options ...grpc.CallOption) (string, error) {
	ctx := metadata.AppendToOutgoingContext(b.Context(), CallerHeader, fmt.Sprint(caller))
	ctx, cancel := context.WithTimeout(ctx, testTimeout)
	defer cancel()
	var server peer.Peer
	if _, err := b.client.Check(ctx, &healthv1.HealthCheckRequest{}, append(options, grpc.Peer(&server))...); err != nil {
		return "", err
	}
	host, _, err := net.SplitHostPort(server.Addr.String())
	return host, err
}

func (b *testBackends) waitForResponse(expectedHost string) {
	deadline := time.Now().Add(testTimeout)
	for caller := 0; ; caller++ {
		host, err := b.callServer(caller)
		if host == expectedHost {
			return
		}
		if err != nil || time.Now().After(deadline) {
			b.Fatalf("%s received no RPC: %v", expectedHost, err)
		}
	}
}

func TestBalancing_UsesAddedServer(t *testing.T) {
	forEachBalancing(t, func(b *testBackends) {
		for _, host := range []string{"127.0.0.2", "127.0.0.3"} {
			b.startServer(host)
			b.waitForResponse(host)
		}
	})
}

func TestRingHashByCaller_KeepsCallerOnOneServer(t *testing.T) {
	b := newTestBackends(t, RingHashByCaller)
	b.startServer("127.0.0.2")
	b.startServer("127.0.0.3")
	for caller := range 20 {
		first, _ := b.callServer(caller)
		if second, err := b.callServer(caller); err != nil || first != second {
			t.Errorf("caller %d went from %s to %s: %v", caller, first, second, err)
		}
	}
}

func TestBalancing_NoFailureWhileOnlyServerIsReplaced(t *testing.T) {
	forEachBalancing(t, func(b *testBackends) {
		loadCtx, stopLoad := context.WithCancel(b.Context())
		var load sync.WaitGroup
		defer load.Wait()
		defer stopLoad()
		for caller := range 4 {
			load.Go(func() {
				for loadCtx.Err() == nil {
					if _, err := b.callServer(caller); err != nil {
						b.Error(err)
						return
					}
				}
			})
		}
		for i := range 10 {
			host := fmt.Sprint("127.0.0.", 2+i)
			stop := b.startServer(host)
			b.waitForResponse(host)
			if i == 9 {
				stopLoad()
				load.Wait()
			}
			stop()
		}
	})
}

func TestConnectTimeout_ReportsNotExecuted(t *testing.T) {
	forEachBalancing(t, func(b *testBackends) {
		_, unaryErr := b.callServer(0, ConnectTimeout{Duration: time.Second})
		_, streamErr := b.client.Watch(b.Context(), &healthv1.HealthCheckRequest{}, ConnectTimeout{Duration: time.Second})
		for _, err := range []error{unaryErr, streamErr} {
			_, state := rpcerror.ParseErrorInfo(err)
			if state != rpcerror.NotExecuted || !strings.Contains(err.Error(), "no such host") {
				b.Errorf("got the execution state %q with %v", state, err)
			}
		}
	})
}

func TestConnectTimeout_DoesNotApplyAfterSend(t *testing.T) {
	b := newTestBackends(t, RoundRobin)
	b.startServer("127.0.0.2")
	b.waitForResponse("127.0.0.2")
	stream, err := b.client.Watch(t.Context(), &healthv1.HealthCheckRequest{}, ConnectTimeout{Duration: time.Second})
	if err != nil {
		t.Fatal(err)
	}
	select {
	case <-stream.Context().Done():
		t.Error("the stream was canceled")
	case <-time.After(1500 * time.Millisecond):
	}
}
