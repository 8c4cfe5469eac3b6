//go:build linux

package cloudshell_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/azshelter/azshelter/test/emulator"
)

// runDoctor returns one line for each check.
func (f *fixture) runDoctor(onboard bool) string {
	var lines []string
	for check := range f.backend.Diagnose(f.newContext(), onboard) {
		status := "ok"
		if check.HasFailed {
			status = "FAILED"
		}
		lines = append(lines, fmt.Sprintf("%s %s: %s", status, check.Name, check.Detail))
	}
	return strings.Join(lines, "\n")
}

func TestDoctor_StopsAtFirstFailure(t *testing.T) {
	t.Parallel()
	for expectedLastLine, options := range map[string]emulator.Options{
		"ok Command":                  {ProviderNotRegistered: true},
		"FAILED Azure sign-in":        {SignedOut: true},
		"FAILED Cloud Shell settings": {NotOnboarded: true},
		"FAILED Console":              {TenantOverQuota: true},
		"FAILED Terminal":             {UserSettingsInvalid: true},
		"FAILED Command": {
			NoTokenSeeding: true, BareTokensOnly: true, BearerTokensOnly: true, TokenTimeout: time.Millisecond,
		},
	} {
		t.Run(expectedLastLine, func(t *testing.T) {
			f := newFixture(t, options)
			lines := strings.Split(f.runDoctor(false), "\n")
			f.assertContains(lines[len(lines)-1], expectedLastLine)
			if f.countRequests("PUT", "/cloudconsole") > 0 {
				t.Error("the settings were created without --onboard")
			}
		})
	}
}

func TestDoctor_OnboardCreatesEphemeralSettingsOnce(t *testing.T) {
	f := newFixture(t, emulator.Options{NotOnboarded: true})
	for range 2 {
		report := f.runDoctor(true)
		f.assertContains(report, "Storage: Ephemeral. Network: Default. Region: westeurope.")
		f.assertContains(report, "ok Command")
	}
	if putCount := f.countRequests("PUT", "/cloudconsole"); putCount != 1 {
		t.Errorf("got %d PUT requests for the settings, expected 1", putCount)
	}
}
