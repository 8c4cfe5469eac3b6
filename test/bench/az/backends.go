//go:build linux

package main

import (
	"context"
	"errors"

	"github.com/azshelter/azshelter/test/harness"
)

// runFunc runs an az command line.
type runFunc func(ctx context.Context, command string) (harness.Result, error)

// backend is where azure_cli runs: Cloud Shell or the sandbox.
type backend struct {
	name string
	// forkServerMarker occurs in the command line of this backend's fork server, and not in the other backend's.
	forkServerMarker string
	cold, warm       runFunc
	servers          []*harness.StdioClient
}

// backendStarter starts a backend's servers. The caller must close the backend even if there is an error.
type backendStarter func(context.Context, harness.ProcessConfig) (*backend, error)

func startCloudShellBackend(ctx context.Context, config harness.ProcessConfig) (b *backend, err error) {
	b = &backend{name: "Cloud Shell", forkServerMarker: "/fork_server.py"}
	b.warm, err = b.startServer(ctx, config)
	if err != nil {
		return b, err
	}
	// The "command" prefix bypasses the fork server, which handles only command lines that start with az.
	b.cold = func(ctx context.Context, command string) (harness.Result, error) {
		return b.servers[0].Call(ctx, "azure_shell", harness.Args{"command": "command " + command})
	}
	return b, nil
}

func startSandboxBackend(ctx context.Context, config harness.ProcessConfig) (b *backend, err error) {
	b = &backend{name: "sandbox", forkServerMarker: "class ForkServer"}
	config = config.WithEnv("AZSHELTER_AZURE_CLI=sandbox")
	b.warm, err = b.startServer(ctx, config)
	if err != nil {
		return b, err
	}
	b.cold, err = b.startServer(ctx, config.WithEnv("AZSHELTER_MAX_WARM_AZ=0"))
	return b, err
}

func (b *backend) startServer(ctx context.Context, config harness.ProcessConfig) (runFunc, error) {
	server, err := config.Start("stdio")
	if err != nil {
		return nil, err
	}
	b.servers = append(b.servers, server)
	return func(ctx context.Context, command string) (harness.Result, error) {
		return server.Call(ctx, "azure_cli", harness.Args{"command": command})
	}, server.Initialize(ctx)
}

func (b *backend) close() (err error) {
	for _, server := range b.servers {
		err = errors.Join(err, server.Stop())
	}
	return err
}
