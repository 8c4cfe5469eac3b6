//go:build linux

package console

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/credential"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/timing"
	"github.com/azshelter/azshelter/test/emulator"
)

const testTimeout = time.Minute

// newEmulatorClient also returns a context that expires after testTimeout.
func newEmulatorClient(t *testing.T, options emulator.Options) (context.Context, *Client, *emulator.Azure) {
	t.Helper()
	azure, err := emulator.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = azure.Close() })
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	public, _ := cloud.Lookup("public")
	intervals := timing.Default()
	intervals.RetryDelay = 10 * time.Millisecond
	return ctx, NewClient(Config{
		Cloud:     public,
		Tokens:    credential.NewDefaultProvider(azure.Credential(), public, nil),
		Transport: azure.Transport(),
		Timing:    intervals,
		Logger:    slog.New(slog.DiscardHandler),
	}), azure
}

func TestOpenTerminal_RunsCommandAfterRejectedUpgrades(t *testing.T) {
	ctx, client, azure := newEmulatorClient(t, emulator.Options{RejectedUpgrades: 2, NoTokenSeeding: true})
	terminal, err := client.OpenTerminal(ctx)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	defer context.AfterFunc(ctx, terminal.close)()
	azure.ExpireTokens()
	if err := terminal.KeepAlive(ctx); err != nil {
		t.Errorf("KeepAlive() with a revoked token = %v", err)
	}
	if _, err := io.WriteString(terminal, "echo result=$((6 * 7))\n"); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(terminal)
	for lines.Scan() {
		if strings.Contains(lines.Text(), "result=42") {
			return
		}
	}
	t.Errorf("the output ended without the result: %v", lines.Err())
}

func TestGetOrCreateSettings_FixesNotOnboardedError(t *testing.T) {
	ctx, client, _ := newEmulatorClient(t, emulator.Options{NotOnboarded: true})
	if _, err := client.ProvisionConsole(ctx); errcode.GetCode(err) != errcode.NotOnboarded {
		t.Errorf("ProvisionConsole() = %v, expected NotOnboarded", err)
	}
	settings, err := client.GetOrCreateSettings(ctx, true)
	if err != nil || settings.UserSubscription != emulator.SubscriptionID {
		t.Fatalf("GetOrCreateSettings() = %+v, %v", settings, err)
	}
	if _, err := client.ProvisionConsole(ctx); err != nil {
		t.Error(err)
	}
}

func TestValidateToken_SendsOneRequestPerToken(t *testing.T) {
	ctx, client, azure := newEmulatorClient(t, emulator.Options{})
	for range 2 {
		if err := client.ValidateToken(ctx, client.tokens); err != nil {
			t.Fatal(err)
		}
	}
	if requests := azure.Requests(); len(requests) != 1 {
		t.Errorf("Azure received %v, expected one request", requests)
	}
}

func TestProvisionConsole_ReturnsLongRetryAfter(t *testing.T) {
	ctx, client, azure := newEmulatorClient(t, emulator.Options{})
	azure.Throttle(1, 10*time.Minute)
	_, err := client.ProvisionConsole(ctx)
	if errcode.GetCode(err) != errcode.Throttled || !errcode.RetryAfter(err).After(time.Now()) {
		t.Errorf("ProvisionConsole() = %v, expected Throttled with a retry time", err)
	}
}
