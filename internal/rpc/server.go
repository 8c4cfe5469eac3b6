// Package rpc configures the gRPC servers and clients between the services. The same configuration applies over a
// network and within one process.
package rpc

import (
	"context"
	"crypto/tls"
	"log/slog"
	"runtime"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc/filters"
	"go.opentelemetry.io/otel/metric/noop"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/connlimit"
	"github.com/azshelter/azshelter/internal/limits"
)

const (
	maxRequestBytes = 20 << 20
	// A static flow-control window avoids the pings that estimate bandwidth, and limits the data that is buffered
	// for an unread stream.
	windowBytes = 1 << 20

	minPingInterval = 10 * time.Second
)

// Server is a gRPC server with health and reflection.
type Server struct {
	*grpc.Server
	health *health.Server
}

// NewServer returns a server with only the health and reflection services. If controller requires no authentication,
// the server accepts only RPCs addressed to a loopback host. If tlsConfig is nil, it uses plaintext.
func NewServer(controller *admission.Controller, tlsConfig *tls.Config, log *slog.Logger) *Server {
	return newServer(tlsConfig, interceptors{admission: controller, readTimeout: connlimit.TransferTimeout, log: log})
}

func newServer(tlsConfig *tls.Config, chain interceptors) *Server {
	transportCredentials := insecure.NewCredentials()
	if tlsConfig != nil {
		transportCredentials = credentials.NewTLS(tlsConfig)
	}
	tracingHandler := otelgrpc.NewServerHandler(
		otelgrpc.WithMeterProvider(noop.MeterProvider{}),
		otelgrpc.WithFilter(filters.Not(filters.HealthCheck())),
	)
	s := &Server{health: health.NewServer(), Server: grpc.NewServer(
		grpc.Creds(transportCredentials),
		grpc.ConnectionTimeout(10*time.Second),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: minPingInterval}),
		// A client that has stopped reading its socket, or whose node has failed, does not acknowledge the ping.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 5 * time.Minute, Timeout: connlimit.TransferTimeout}),
		grpc.MaxHeaderListSize(limits.MaxHeaderBytes),
		grpc.StatsHandler(redactingStatsHandler{tracingHandler}),
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.StaticStreamWindowSize(windowBytes),
		grpc.StaticConnWindowSize(4*windowBytes),
		// Workers keep their grown stacks from call to call.
		grpc.NumStreamWorkers(uint32(runtime.GOMAXPROCS(0))),
		grpc.InTapHandle(chain.startReadTimer),
		grpc.ChainUnaryInterceptor(chain.interceptUnary, chain.admission.InterceptUnary),
		grpc.ChainStreamInterceptor(chain.interceptStream, chain.admission.InterceptStream),
	)}
	healthv1.RegisterHealthServer(s.Server, s.health)
	reflection.Register(s.Server)
	return s
}

// RegisterService adds a service and reports it healthy under its own name.
func (s *Server) RegisterService(description *grpc.ServiceDesc, service any) {
	s.Server.RegisterService(description, service)
	s.health.SetServingStatus(description.ServiceName, healthv1.HealthCheckResponse_SERVING)
}

// Shutdown reports NOT_SERVING, rejects new RPCs and waits for those in flight. It cancels them when ctx is done.
func (s *Server) Shutdown(ctx context.Context) error {
	s.health.Shutdown()
	defer context.AfterFunc(ctx, s.Stop)()
	s.GracefulStop()
	return ctx.Err()
}
