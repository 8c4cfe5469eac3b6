package main

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"google.golang.org/grpc"

	"github.com/azshelter/azshelter/internal/rpc"
	cloudshellv1 "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/services/front"
)

// disabledAddress is the backend address that disables the backend.
const disabledAddress = "off"

// dialFlags configure a service's connections to other services.
type dialFlags struct {
	TLSCA string `name:"tls-ca" type:"path" placeholder:"FILE" help:"@serve-tls-ca"`

	ConnectTimeout time.Duration `name:"backend-wait" default:"2s" help:"A call's timeout for connecting to a backend."`
}

// dialBackend returns a connection that is closed at shutdown, or nil for disabledAddress.
func (f dialFlags) dialBackend(
	rt *serverRuntime, address string, isPlaintext bool, balancing rpc.Balancing,
) (grpc.ClientConnInterface, error) {
	if address == disabledAddress {
		return nil, nil
	}
	tlsOptions := rpc.TLSOptions{CAFile: f.TLSCA, Plaintext: isPlaintext}
	conn, err := rpc.Dial(address, tlsOptions, balancing, rpc.ConnectTimeout{Duration: f.ConnectTimeout})
	if err != nil {
		return nil, err
	}
	rt.AddCloser(func() { conn.Close() })
	return conn, nil
}

type serveFrontCommand struct {
	HTTP              httpFlags      `embed:""`
	Admission         admissionFlags `embed:""`
	ExecAddress       string         `default:"${exec}" help:"The 'serve exec' address, or off."`
	CloudshellAddress string         `default:"${cloudshell}" help:"The 'serve cloudshell-session' address, or off."`
	Dial              dialFlags      `embed:""`
}

func (c serveFrontCommand) Run(ctx context.Context, log *slog.Logger, warnings envWarnings) error {
	listener := &c.HTTP.Listener
	options := runtimeOptions{
		serviceName: "azshelter-front",
		gracePeriod: listener.ShutdownGrace,
		admission:   c.Admission,
		listener:    listener,
	}
	rt, err := newRuntime(ctx, options, log, warnings)
	if err != nil {
		return err
	}
	defer rt.close()
	execConn, err := c.Dial.dialBackend(rt, c.ExecAddress, listener.Plaintext, rpc.RoundRobin)
	if err != nil {
		return err
	}
	cloudShellConn, err := c.Dial.dialBackend(rt, c.CloudshellAddress, listener.Plaintext, rpc.RingHashByCaller)
	if err != nil {
		return err
	}
	rt.logStartup("shell_execute", describeBackend(c.ExecAddress), "azure", describeBackend(c.CloudshellAddress))
	return c.HTTP.serveHTTP(rt, front.New(execConn, cloudShellConn, rt.admission, log))
}

// describeBackend returns the status of a backend's tools for the start-up log.
func describeBackend(address string) string {
	if address == disabledAddress {
		return address
	}
	return fmt.Sprintf("set by the service at %s", address)
}

// grpcFlags are common to serve exec and serve cloudshell-session.
type grpcFlags struct {
	Listener  listenerFlags  `embed:""`
	Admission admissionFlags `embed:""`
	Profile   profileFlags   `embed:"" group:"Without a policy file"`
	Limits    limitFlags     `embed:"" group:"Limits"`
}

func (f grpcFlags) buildRuntimeOptions(serviceName string) runtimeOptions {
	return runtimeOptions{
		serviceName: serviceName,
		gracePeriod: f.Listener.ShutdownGrace,
		admission:   f.Admission,
		profile:     f.Profile,
		listener:    &f.Listener,
	}
}

// serveGRPC blocks until a shutdown signal arrives or the server fails.
func (f grpcFlags) serveGRPC(rt *serverRuntime, address string, serviceDesc *grpc.ServiceDesc, service any) error {
	tlsConfig, err := f.Listener.loadTLSConfig(rt, address)
	if err != nil {
		return err
	}
	server := rpc.NewServer(rt.admission, tlsConfig, rt.log)
	server.RegisterService(serviceDesc, service)
	return f.Listener.listenAndServe(rt, endpoint{
		server:    server,
		serve:     server.Serve,
		address:   address,
		tlsConfig: tlsConfig,
		urlFormat: "%s",
	})
}

type serveExecCommand struct {
	Listen string    `default:"${exec}" help:"Non-loopback requires authentication."`
	GRPC   grpcFlags `embed:""`
	Exec   execFlags `embed:"" group:"Sandbox"`
}

func (c serveExecCommand) Run(ctx context.Context, log *slog.Logger, warnings envWarnings) error {
	rt, err := newRuntime(ctx, c.GRPC.buildRuntimeOptions("azshelter-exec"), log, warnings)
	if err != nil {
		return err
	}
	defer rt.close()
	service, err := c.Exec.startService(rt, c.GRPC.Limits)
	if err != nil {
		return err
	}
	rt.logStartup("shell_execute", service.Summary())
	return c.GRPC.serveGRPC(rt, c.Listen, &execv1.ExecService_ServiceDesc, service)
}

type serveCloudShellCommand struct {
	Listen      string     `default:"${cloudshell}" help:"Non-loopback requires authentication."`
	GRPC        grpcFlags  `embed:""`
	ExecAddress string     `default:"${exec}" help:"The 'serve exec' address, or off."`
	Dial        dialFlags  `embed:""`
	Azure       azureFlags `embed:"" group:"Azure"`
}

func (c serveCloudShellCommand) Run(ctx context.Context, log *slog.Logger, warnings envWarnings) error {
	rt, err := newRuntime(ctx, c.GRPC.buildRuntimeOptions("azshelter-cloudshell-session"), log, warnings)
	if err != nil {
		return err
	}
	defer rt.close()
	execConn, err := c.Dial.dialBackend(rt, c.ExecAddress, c.GRPC.Listener.Plaintext, rpc.RoundRobin)
	if err != nil {
		return err
	}
	service, err := c.Azure.startService(rt, c.GRPC.Limits, c.GRPC.Profile, execConn)
	if err != nil {
		return err
	}
	rt.logStartup("azure", describeAzureAccess(rt, c.GRPC.Profile))
	return c.GRPC.serveGRPC(rt, c.Listen, &cloudshellv1.CloudShellService_ServiceDesc, service)
}
