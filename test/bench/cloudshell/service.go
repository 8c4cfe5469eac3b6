package main

import (
	"context"
	"fmt"
	"net"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/azshelter/azshelter/internal/admission/admissiontest"
	"github.com/azshelter/azshelter/internal/limits"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/internal/textlimit"
	cloudshellv1 "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/services/cloudshell"
	"github.com/azshelter/azshelter/test/emulator"
)

// service is a client of the Cloud Shell service over in-memory gRPC, as in single-process mode.
type service struct {
	cloudshellv1.CloudShellServiceClient
	close func()
}

// startService starts the service and returns once it has opened a terminal.
func startService(ctx context.Context, azure *emulator.Azure, outputBytes int) (*service, error) {
	controller := admissiontest.NewLocalController(policy.Profile{Azure: policy.AzureFull})
	backend, err := cloudshell.New(cloudshell.Config{
		Admission:  controller,
		Limits:     limits.CallLimits{DefaultTimeout: time.Minute, MaxTimeout: time.Minute, OutputBytes: outputBytes},
		Credential: azure.Credential(),
		Transport:  azure.Transport(),
	})
	if err != nil {
		return nil, err
	}
	listener := bufconn.Listen(1 << 20)
	conn, err := grpc.NewClient("passthrough:cloudshell",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(2*limits.MaxOutputBytes)))
	if err != nil {
		return nil, err
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(controller.InterceptUnary))
	cloudshellv1.RegisterCloudShellServiceServer(server, backend)
	go func() { _ = server.Serve(listener) }()

	s := &service{cloudshellv1.NewCloudShellServiceClient(conn), func() {
		_ = conn.Close()
		server.Stop()
		backend.Close()
	}}
	if _, err := s.Reconnect(ctx, &cloudshellv1.ReconnectRequest{}); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *service) run(ctx context.Context, commands []string) ([]string, error) {
	outputs := make([]string, len(commands))
	var calls errgroup.Group
	for i, command := range commands {
		calls.Go(func() (err error) {
			outputs[i], err = s.runCommand(ctx, command)
			return err
		})
	}
	return outputs, calls.Wait()
}

// runCommand runs command, and reads any truncated range of its stdout with sequential ReadJob calls.
func (s *service) runCommand(ctx context.Context, command string) (string, error) {
	response, err := s.Run(ctx, &cloudshellv1.RunRequest{Command: command})
	if err != nil {
		return "", err
	}
	result := response.GetResult()
	if result.ExitCode == nil || result.GetExitCode() != 0 {
		return "", fmt.Errorf("%q failed: %s", command, textlimit.Truncate(string(result.GetStderr()), 200))
	}
	output := result.GetStdout()
	gap := result.GetStdoutGap()
	if gap == nil {
		return string(output), nil
	}
	output = output[:gap.GetOffset()]
	for offset := &gap.Offset; offset != nil; {
		page, err := s.ReadJob(ctx, &cloudshellv1.ReadJobRequest{Job: result.GetJob(), Offset: offset})
		if err != nil {
			return "", err
		}
		output = append(output, page.GetResult().GetStdout()...)
		offset = page.NextOffset
	}
	return string(output), nil
}
