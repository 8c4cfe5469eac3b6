package main

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/metadata"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/admission/admissiontest"
	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/limits"
	"github.com/azshelter/azshelter/internal/policy"
	cloudshellv1 "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/services/cloudshell"
	"github.com/azshelter/azshelter/test/emulator"
)

const idleCallerCount = 200

// measureIdleTerminals prints the memory used per idle terminal. The figure is an upper bound, because the
// emulator's side of each terminal is also in this process.
func measureIdleTerminals(ctx context.Context) error {
	azure, err := emulator.Start(emulator.Options{MaxTerminals: idleCallerCount})
	if err != nil {
		return err
	}
	defer azure.Close()
	text := []byte("profiles: [{name: all, match: {subjects: ['key:*']}, azure: full}]\napiKeys:\n")
	for i := range idleCallerCount {
		text = fmt.Appendf(text, "- {name: k%d, sha256: %q, azureUser: %s}\n", i, auth.HashToken(fmt.Sprint(i)), emulator.UserID)
	}
	callers, err := policy.Parse("policy", text)
	if err != nil {
		return err
	}
	controller := admission.New(policy.NewStaticSource(callers), true, nil, slog.Default())
	service, err := cloudshell.New(cloudshell.Config{
		Admission: controller,
		Limits:    limits.CallLimits{DefaultTimeout: time.Minute, MaxTimeout: time.Minute},
		Transport: azure.Transport(),
	})
	if err != nil {
		return err
	}
	defer service.Close()
	conn := admissiontest.Conn{
		Controller:  controller,
		Description: &cloudshellv1.CloudShellService_ServiceDesc,
		Service:     service,
	}
	client := cloudshellv1.NewCloudShellServiceClient(conn)

	before := readMemoryInUse()
	var calls errgroup.Group
	calls.SetLimit(4)
	for i := range idleCallerCount {
		calls.Go(func() error {
			headers := metadata.Pairs(
				"authorization", fmt.Sprint("Bearer ", i),
				"azure-token", azure.Token("https://management.azure.com/"))
			request := &cloudshellv1.RunRequest{Command: "echo hi"}
			response, err := client.Run(metadata.NewIncomingContext(ctx, headers), request)
			if err == nil && string(response.GetResult().GetStdout()) != "hi\n" {
				return fmt.Errorf("wrong result for echo hi: %v", response.GetResult())
			}
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return err
	}
	fmt.Printf("%d callers' idle terminals: %d KiB of heap and stack each, including the emulator's side\n",
		azure.TerminalsOpen(), (readMemoryInUse()-before)/idleCallerCount>>10)
	return nil
}

func readMemoryInUse() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapInuse + stats.StackInuse)
}
