//go:build linux

package cloudshell_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc/metadata"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/admission/admissiontest"
	"github.com/azshelter/azshelter/internal/limits"
	"github.com/azshelter/azshelter/internal/policy"
	pb "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/services/cloudshell"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/timing"
	"github.com/azshelter/azshelter/test/emulator"
)

// testTimeout limits every wait. No test passes by reaching it.
const testTimeout = time.Minute

func TestMain(m *testing.M) {
	// These tests mostly wait, so more can run at once than there are cores.
	_ = flag.Set("test.parallel", "6")
	goleak.VerifyTestMain(m)
}

// fixture is a cloudshell service that is connected to an Azure emulator.
type fixture struct {
	*serviceClient
	t      *testing.T
	azure  *emulator.Azure
	config cloudshell.Config
	timing timing.Timing
	// audit and headers are set only when authentication is enabled.
	audit   *auditLog
	headers metadata.MD
}

// serviceClient calls a service through the admission interceptor.
type serviceClient struct {
	pb.CloudShellServiceClient
	backend *cloudshell.Service
}

func (c *serviceClient) Close() { c.backend.Close() }

// fixtureOption changes the fixture's config or timing before the service starts.
type fixtureOption func(*fixture)

// newFixture also marks the test as parallel.
func newFixture(t *testing.T, options emulator.Options, fixtureOptions ...fixtureOption) *fixture {
	t.Helper()
	t.Parallel()
	return newSerialFixture(t, options, fixtureOptions...)
}

func newSerialFixture(t *testing.T, options emulator.Options, fixtureOptions ...fixtureOption) *fixture {
	t.Helper()
	azure, err := emulator.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{t: t, azure: azure, timing: timing.Default(), config: cloudshell.Config{
		Admission: newLocalAdmission(policy.AzureFull),
		Limits: limits.CallLimits{
			DefaultTimeout: testTimeout,
			MaxTimeout:     testTimeout,
			OutputBytes:    limits.DefaultOutputBytes,
		},
		Credential: azure.Credential(),
		Transport:  azure.Transport(),
	}}
	if options.Government {
		f.config.Cloud = "usgovernment"
	}
	f.timing.RetryDelay = 10 * time.Millisecond
	f.timing.PollInterval = 25 * time.Millisecond
	for _, apply := range fixtureOptions {
		apply(f)
	}
	f.restartService()
	t.Cleanup(func() {
		f.Close()
		if err := azure.Close(); err != nil {
			t.Error(err)
		}
	})
	return f
}

func newLocalAdmission(access policy.AzureAccess) *admission.Controller {
	source := policy.NewStaticSource(policy.NewLocalUserPolicy(policy.Profile{Azure: access}))
	return admission.New(source, false, nil, slog.New(slog.DiscardHandler))
}

func withShortReadTimeout(f *fixture) { f.timing.ReadTimeout = time.Second }

func withShortMaintenanceInterval(f *fixture) {
	f.timing.MaintenanceInterval = 50 * time.Millisecond
	f.timing.KeepAliveInterval = 0
}

func withIdleTimeout(timeout time.Duration) fixtureOption {
	return func(f *fixture) { f.timing.IdleTimeout = timeout }
}

func withOutputLimit(bytes int) fixtureOption {
	return func(f *fixture) { f.config.Limits.OutputBytes = bytes }
}

// restartService replaces the service with a new instance that has no in-memory state.
func (f *fixture) restartService() {
	f.t.Helper()
	if f.serviceClient != nil {
		f.Close()
	}
	backend, err := cloudshell.NewWithTiming(f.config, f.timing)
	if err != nil {
		f.t.Fatal(err)
	}
	conn := admissiontest.Conn{
		Controller:  f.config.Admission,
		Description: &pb.CloudShellService_ServiceDesc,
		Service:     backend,
	}
	f.serviceClient = &serviceClient{pb.NewCloudShellServiceClient(conn), backend}
}

func (f *fixture) newContext() context.Context {
	ctx, cancel := context.WithTimeout(f.t.Context(), 2*testTimeout)
	f.t.Cleanup(cancel)
	return metadata.NewIncomingContext(ctx, f.headers)
}

// formatBarrier returns a bash command that creates ~/NAME.reached and then waits until ~/NAME exists.
func formatBarrier(name string) string {
	return fmt.Sprintf(": >~/%[1]s.reached; until [[ -e ~/%[1]s ]]; do sleep 0.05; done", name)
}

func (f *fixture) waitForBarrier(name string) {
	f.t.Helper()
	f.waitUntil("a job reaches "+name, func() bool {
		_, err := os.Stat(filepath.Join(f.azure.Home(), name+".reached"))
		return err == nil
	})
}

func (f *fixture) releaseBarrier(name string) { f.writeHomeFile(name, "") }

func (f *fixture) writeHomeFile(name, content string) {
	f.t.Helper()
	if err := os.WriteFile(filepath.Join(f.azure.Home(), name), []byte(content), 0o755); err != nil {
		f.t.Fatal(err)
	}
}

// countRequests returns the number of requests to the emulator that match method and pathSuffix.
func (f *fixture) countRequests(method, pathSuffix string) int {
	return len(slices.DeleteFunc(f.azure.Requests(), func(r emulator.Request) bool {
		return r.Method != method || !strings.HasSuffix(r.Path, pathSuffix)
	}))
}
