package main

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc"

	"github.com/azshelter/azshelter/cmd/azshelter/internal/lifecycle"
	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/internal/rpc"
	cloudshellv1 "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/services/cloudshell"
	"github.com/azshelter/azshelter/services/exec"
	"github.com/azshelter/azshelter/services/front"
)

// singleProcessFlags configure the commands that run all three services in one process: stdio, http and doctor.
type singleProcessFlags struct {
	Admission admissionFlags `embed:""`
	Profile   profileFlags   `embed:"" group:"Without a policy file"`
	Limits    limitFlags     `embed:"" group:"Limits"`
	Exec      execFlags      `embed:"" group:"Sandbox"`
	Azure     azureFlags     `embed:"" group:"Azure"`
}

func (f singleProcessFlags) buildRuntimeOptions(gracePeriod time.Duration, listener *listenerFlags) runtimeOptions {
	return runtimeOptions{
		serviceName: "azshelter",
		gracePeriod: gracePeriod,
		admission:   f.Admission,
		profile:     f.Profile,
		listener:    listener,
	}
}

type inProcessBackends struct {
	exec       *exec.Service
	execConn   *grpc.ClientConn
	cloudShell *cloudshell.Service
}

func (f singleProcessFlags) startBackends(rt *serverRuntime) (*inProcessBackends, error) {
	// With a policy file, f.Profile is empty and access is full. That is intended: a reload can enable Azure.
	if access, _ := f.Profile.resolveAzureAccess(); access.IsEnabled() {
		secretPaths, writeProtectedPaths := listCredentialPaths()
		rt.secretPaths = append(rt.secretPaths, secretPaths...)
		rt.writeProtectedPaths = append(rt.writeProtectedPaths, writeProtectedPaths...)
	}
	execService, err := f.Exec.startService(rt, f.Limits)
	if err != nil {
		return nil, err
	}
	execConn, err := serveInMemory(rt, &execv1.ExecService_ServiceDesc, execService)
	if err != nil {
		return nil, err
	}
	cloudShellService, err := f.Azure.startService(rt, f.Limits, f.Profile, execConn)
	if err != nil {
		return nil, err
	}
	return &inProcessBackends{exec: execService, execConn: execConn, cloudShell: cloudShellService}, nil
}

// serveInMemory starts a gRPC server for service, and returns an in-memory connection to it.
func serveInMemory(rt *serverRuntime, serviceDesc *grpc.ServiceDesc, service any) (*grpc.ClientConn, error) {
	server := rpc.NewServer(rt.admission, nil, rt.log)
	server.RegisterService(serviceDesc, service)
	return server.DialInMemory()
}

// listCredentialPaths returns the paths that contain Azure credentials, and those that Azure authentication loads
// certificates or code from.
func listCredentialPaths() (secretPaths, writeProtectedPaths []string) {
	azConfigDirectory := cmp.Or(os.Getenv("AZURE_CONFIG_DIR"), paths.ExpandHome("~/.azure"))
	secretPaths = append(listEnvPaths("AZURE_CLIENT_CERTIFICATE_PATH", "AZURE_FEDERATED_TOKEN_FILE"), azConfigDirectory)
	writeProtectedPaths = listEnvPaths("SSL_CERT_FILE", "SSL_CERT_DIR", "AZURE_EXTENSION_DIR", "PYTHONPATH")
	return secretPaths, writeProtectedPaths
}

// listEnvPaths returns the paths in the named environment variables, each of which may be a list like PATH.
func listEnvPaths(envNames ...string) []string {
	var envPaths []string
	for _, name := range envNames {
		envPaths = append(envPaths, filepath.SplitList(os.Getenv(name))...)
	}
	return envPaths
}

// startServices connects the three services over in-memory gRPC, and logs which tools are enabled.
func (f singleProcessFlags) startServices(rt *serverRuntime) (*front.Server, error) {
	backends, err := f.startBackends(rt)
	if err != nil {
		return nil, err
	}
	rt.logStartup("shell_execute", backends.exec.Summary(), "azure", describeAzureAccess(rt, f.Profile))

	cloudShellConn, err := serveInMemory(rt, &cloudshellv1.CloudShellService_ServiceDesc, backends.cloudShell)
	if err != nil {
		return nil, err
	}
	return front.New(backends.execConn, cloudShellConn, rt.admission, rt.log), nil
}

type stdioCommand struct {
	Services singleProcessFlags `embed:""`
	// The default is short because clients send SIGKILL about two seconds after SIGTERM.
	ShutdownGrace time.Duration `default:"1s" help:"How long calls may run after SIGTERM."`
}

// stdioDrainTimeout is how long calls may run after EOF on stdin, including the grace period. A script that pipes
// requests in closes stdin before the responses are ready.
const stdioDrainTimeout = 3 * time.Second

func (c stdioCommand) Run(ctx context.Context, log *slog.Logger, warnings envWarnings) error {
	rt, err := newRuntime(ctx, c.Services.buildRuntimeOptions(c.ShutdownGrace, nil), log, warnings)
	if err != nil {
		return err
	}
	defer rt.close()
	mcpServer, err := c.Services.startServices(rt)
	if err != nil {
		return err
	}
	connection, err := mcpServer.ConnectStdio(os.Stdin, os.Stdout)
	if err != nil {
		return err
	}
	return serveStdio(ctx, rt.Manager, connection, stdioDrainTimeout-c.ShutdownGrace)
}

// serveStdio returns on a shutdown signal, or when the client has disconnected and its in-flight calls have finished
// or drainTimeout has elapsed.
func serveStdio(
	ctx context.Context, manager *lifecycle.Manager, connection *front.StdioConnection, drainTimeout time.Duration,
) error {
	manager.Serve(connection, func() error {
		<-connection.Disconnected()
		drainCtx, cancel := context.WithTimeout(ctx, drainTimeout)
		defer cancel()
		_ = connection.Shutdown(drainCtx)
		return nil
	})
	return manager.Wait()
}

type httpCommand struct {
	HTTP     httpFlags          `embed:""`
	Services singleProcessFlags `embed:""`
}

func (c httpCommand) Run(ctx context.Context, log *slog.Logger, warnings envWarnings) error {
	listener := &c.HTTP.Listener
	rt, err := newRuntime(ctx, c.Services.buildRuntimeOptions(listener.ShutdownGrace, listener), log, warnings)
	if err != nil {
		return err
	}
	defer rt.close()
	mcpServer, err := c.Services.startServices(rt)
	if err != nil {
		return err
	}
	return c.HTTP.serveHTTP(rt, mcpServer)
}
