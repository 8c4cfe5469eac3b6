//go:build linux

package cloudshell_test

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/azshelter/azshelter/internal/rpcerror"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/test/emulator"
)

func TestRun_AzureErrorsHaveCodeAndRemediation(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options     emulator.Options
		code        errcode.Code
		remediation string
	}{
		"signed out": {
			emulator.Options{SignedOut: true}, errcode.AzureAuthFailed, "az login",
		},
		"client 403": {
			emulator.Options{RejectAzureCLI: true}, errcode.ClientNotAllowed, "as a user",
		},
		"client 401": {
			emulator.Options{RejectAzureCLI: true, ClientNotAllowedStatus: 401}, errcode.ClientNotAllowed, "as a user",
		},
		"client 404": {
			emulator.Options{RejectAzureCLI: true, ClientNotAllowedStatus: 404}, errcode.ClientNotAllowed, "as a user",
		},
		"never onboarded": {
			emulator.Options{NotOnboarded: true}, errcode.NotOnboarded, "doctor --onboard",
		},
		"provider": {
			emulator.Options{ProviderNotRegistered: true, ProviderRequired: true}, errcode.ProviderNotRegistered,
			"--subscription " + emulator.SubscriptionID,
		},
		"quota 429": {
			emulator.Options{TenantOverQuota: true}, errcode.TenantOverQuota, "Azure support",
		},
		"quota 400": {
			emulator.Options{TenantOverQuota: true, OverQuotaStatus: 400}, errcode.TenantOverQuota, "Azure support",
		},
		"terminals": {
			emulator.Options{MaxTerminals: -1}, errcode.TooManyTerminals, "Close some",
		},
		"operating system": {
			emulator.Options{OSTypeConflict: true}, errcode.ConsoleUnusable, "Restart",
		},
		"settings changed": {
			emulator.Options{UserSettingsInvalid: true}, errcode.ConsoleUnusable, "Restart",
		},
		"failed to start": {
			emulator.Options{ProvisioningFails: true}, errcode.ConsoleUnusable, "Restart",
		},
		"no sockets": {
			emulator.Options{RejectedUpgrades: 100}, errcode.ConsoleUnavailable, "allows WebSockets",
		},
		"redirect": {
			emulator.Options{ConsoleRedirect: "https://elsewhere.example/"}, errcode.ConsoleUnusable, "redirect",
		},
		"foreign address": {
			emulator.Options{ForeignConsoleURI: "https://elsewhere.example/cc-1"}, errcode.ConsoleUnusable, "no token was sent",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.options)
			_, err := f.runWithError(`echo hi`)
			f.assertError(err, c.code, rpcerror.NotExecuted, c.remediation)

			// A 401 is retried once with a refreshed token.
			maxPutCount := 1
			if c.options.ClientNotAllowedStatus == http.StatusUnauthorized {
				maxPutCount = 2
			}
			if f.countRequests("PUT", "") > maxPutCount || f.countRequests("POST", "") > 1 || f.countRequests("DELETE", "") > 0 {
				t.Errorf("unexpected retries: %v", f.azure.Requests())
			}
			for _, r := range f.azure.Requests() {
				if strings.HasSuffix(r.Host, ".example") {
					t.Errorf("a request went to %s", r.Host)
				}
			}
		})
	}
}

func TestConnect_RetriesTransientErrors(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	for _, status := range []int{408, 500, 502} {
		f.azure.Fail(emulator.Failure{RequestCount: 1, PathSuffix: "/default", Status: status})
	}
	for _, status := range []int{503, 504, 404} {
		f.azure.Fail(emulator.Failure{RequestCount: 1, PathSuffix: "/terminals", Status: status})
	}
	f.assertStdout(`echo hi`, "hi\n")
}

func TestConnect_WaitsForRetryAfter(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.azure.Throttle(1, time.Second)
	startTime := time.Now()
	f.assertStdout(`echo hi`, "hi\n")
	if elapsed := time.Since(startTime); elapsed < time.Second {
		t.Errorf("retried after %s, before Retry-After", elapsed)
	}
}

func TestConnect_ReturnsRetryAfterBeyondTimeout(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.azure.Throttle(1, 5*time.Minute)
	_, err := f.runWithError(`echo hi`)
	f.assertError(err, errcode.Throttled, rpcerror.NotExecuted, "in 300 seconds")
}

func TestConnect_FailsAtStartTimeout(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]emulator.Options{
		"pending":     {ProvisioningTime: time.Hour},
		"no listener": {ListenerDelay: time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, options, func(f *fixture) { f.timing.StartTimeout = 200 * time.Millisecond })
			_, err := f.runWithError(`echo hi`)
			f.assertError(err, errcode.ConsoleUnavailable, rpcerror.NotExecuted, "did not start")
		})
	}
}

func TestConnect_ReportsNetworkError(t *testing.T) {
	f := newFixture(t, emulator.Options{}, func(f *fixture) {
		f.config.Transport.Proxy = func(*http.Request) (*url.URL, error) { return nil, errors.New("no route") }
	})
	_, err := f.runWithError(`echo hi`)
	f.assertError(err, errcode.Unreachable, rpcerror.NotExecuted, "reached: no route. Check the network")
}

func TestConnect_ReportsBashrcThatBlocksOrExits(t *testing.T) {
	t.Parallel()
	for profile, code := range map[string]errcode.Code{`read -r`: errcode.ConsoleUnusable, `exit`: errcode.Unreachable} {
		t.Run(profile, func(t *testing.T) {
			f := newFixture(t, emulator.Options{}, func(f *fixture) { f.timing.ResponseTimeout = time.Second })
			f.writeHomeFile(".bashrc", profile)
			_, err := f.runWithError(`echo hi`)
			f.assertError(err, code, rpcerror.NotExecuted, "~/.bashrc")
		})
	}
}

func TestStore_RejectsSymlinkAsRoot(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.writeHomeFile(".bashrc", `ln -s ~ "$TMPDIR/azshelter-$UID"`)
	_, err := f.runWithError(`echo hi`)
	f.assertError(err, errcode.ConsoleUnusable, rpcerror.NotExecuted, "cannot write")
}
