//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/rpc"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/test/harness"
)

// variant is one column of the table: an interface or a server that runs commands.
type variant struct {
	name   string
	isPeer bool
	run    runner
	stdio  *stdioProgram // nil unless the variant uses the stdio transport
}

type runner func(context.Context, workload) (stdout string, err error)

type servers struct {
	binary, tempDirectory, workspace string
	stopFuncs                        []func() error
}

func (s *servers) newProcessConfig() harness.ProcessConfig {
	return harness.ProcessConfig{Binary: s.binary, Directory: s.workspace, Env: []string{
		"ALLOW_COMMANDS=" + whitelist, "AZSHELTER_WORKSPACE=" + s.workspace, "MCP_SHELL_OUTPUT_LIMIT_BYTES=16777216",
		"XDG_CACHE_HOME=" + s.tempDirectory,
	}}
}

// startInterfaceVariants returns the baseline, azshelter's three interfaces and the peers.
func (s *servers) startInterfaceVariants(ctx context.Context, peers []string) ([]variant, error) {
	baseline, err := newBaseline(s.workspace)
	if err != nil {
		return nil, err
	}
	httpServer, err := s.newProcessConfig().StartServer("http")
	if err != nil {
		return nil, err
	}
	s.stopFuncs = append(s.stopFuncs, httpServer.Stop)
	grpcServer, client, err := startExec(s.newProcessConfig())
	if err != nil {
		return nil, err
	}
	s.stopFuncs = append(s.stopFuncs, grpcServer.Stop)
	variants := []variant{
		baseline,
		{name: "stdio", stdio: &stdioProgram{s.newProcessConfig(), []string{"stdio"}}},
		{name: "HTTP", run: shellExecute.newRunner(harness.NewHTTPClient(httpServer.Address))},
		{name: "gRPC", run: newGRPCRunner(client)},
	}
	for _, peer := range peers {
		config := s.newProcessConfig()
		args := strings.Fields(peer)
		config.Binary = args[0]
		variants = append(variants, variant{
			name:   filepath.Base(args[len(args)-1]),
			isPeer: true,
			stdio:  &stdioProgram{config, args[1:]},
		})
	}
	for i := range variants {
		if variants[i].stdio == nil {
			continue
		}
		variants[i].run, err = s.startStdioServer(ctx, variants[i].stdio)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", variants[i].name, err)
		}
	}
	return variants, nil
}

func (s *servers) startStdioServer(ctx context.Context, program *stdioProgram) (runner, error) {
	server, run, err := program.start(ctx)
	if server != nil {
		s.stopFuncs = append(s.stopFuncs, func() error {
			server.Stdin.Close() // Some peers exit only when stdin is closed.
			_ = server.Stop()
			return nil
		})
	}
	return run, err
}

func (s *servers) stop() {
	for _, stop := range slices.Backward(s.stopFuncs) {
		if err := stop(); err != nil {
			log.Printf("stopping a server: %.100v", err)
		}
	}
}

func startExec(config harness.ProcessConfig) (*harness.Process, execv1.ExecServiceClient, error) {
	server, err := config.StartServer("serve", "exec")
	if err != nil {
		return nil, nil, err
	}
	conn, err := rpc.Dial(server.Address, rpc.TLSOptions{}, rpc.RoundRobin)
	if err != nil {
		return nil, nil, errors.Join(err, server.Stop())
	}
	return server, execv1.NewExecServiceClient(conn), nil
}

func newGRPCRunner(client execv1.ExecServiceClient) runner {
	return func(ctx context.Context, work workload) (string, error) {
		response, err := client.Run(ctx, &execv1.RunRequest{Command: work.command, Stdin: []byte(work.stdin)})
		if err == nil && (response.ExitCode == nil || response.GetExitCode() != 0) {
			err = fmt.Errorf("the command failed: %s", response.GetStderr())
		}
		return string(response.GetStdout()), err
	}
}
