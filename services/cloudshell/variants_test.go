//go:build linux

package cloudshell_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/azshelter/azshelter/test/emulator"
)

// Each undocumented behaviour of Azure is an emulator option. The first variant has none enabled, and each option is
// enabled in one of the others. Options that make Azure reject requests are tested in errors_test.go, AllowAnyClient in
// callers_test.go, and those that apply only at the idle timeout in the tests below.
var variants = map[string]emulator.Options{
	"plain":              {},
	"government":         {Government: true},
	"government gateway": {Government: true, Gateway: true},
	"gateway":            {Gateway: true},
	"explicit port":      {ExplicitPort: true},
	"vnet":               {Isolated: true},
	"mounted":            {Mounted: true, NoPreferredShell: true},
	"strict audience":    {StrictConsoleAudience: true},
	"no settings needed": {NotOnboarded: true, SettingsOptional: true},
	"no provider needed": {ProviderNotRegistered: true},
	"slow start": {
		ProvisioningTime: 100 * time.Millisecond, ListenerDelay: 100 * time.Millisecond, RejectedUpgrades: 4,
	},
	"slow az":                  {AzStartDelay: 50 * time.Millisecond},
	"stable address":           {StableAddress: true},
	"binary frames":            {BinaryFrames: true},
	"text input only":          {TextInputOnly: true},
	"small frames":             {MaxFrameBytes: 1024},
	"split frames":             {SplitFrames: true},
	"merged frames":            {MergeFrames: true},
	"status blocks":            {StatusBlocks: true},
	"close on exit":            {CloseOnExit: true},
	"close code":               {DropCloseCode: 1011},
	"reattachable shells":      {Reattach: true},
	"stalled shells are kept":  {KeepStalledShells: true},
	"no seeding, bare token":   {NoTokenSeeding: true, BareTokensOnly: true},
	"no seeding, bearer token": {NoTokenSeeding: true, BearerTokensOnly: true},
	"short tokens":             {TokenLifetime: time.Minute},
	"slow network":             {RoundTrip: 10 * time.Millisecond, BytesPerSecond: 2 << 20},
}

func TestRun_WorksWithEveryEmulatorVariant(t *testing.T) {
	t.Parallel()
	var numbers strings.Builder
	for i := range 15_000 {
		fmt.Fprintln(&numbers, i+1)
	}
	for name, options := range variants {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, options, withShortReadTimeout)
			result := f.runCommand(`seq 15000; echo é >&2; exit 3 #` + strings.Repeat("x", 5000))
			f.assertResult(result, jobOutcome{Stdout: numbers.String(), Stderr: "é\n", Code: 3})
			f.assertAzAuthenticated()
			f.azure.ExpireTokens()
			f.assertRecovers(func() {
				if options.KeepStalledShells {
					f.azure.StallSockets()
				} else {
					f.azure.DropSockets()
				}
			})
			f.assertStdout(formatKillDriver("KILL"), "")
			f.assertAzAuthenticated()

			f.azure.ReplaceContainer()
			f.restartService()
			f.assertAzAuthenticated()
		})
	}
}

func TestIdleTimeout_PingsCountAsActivity(t *testing.T) {
	const idleTimeout = 2 * time.Second
	options := emulator.Options{
		IdleTimeout: idleTimeout, OutputIsActivity: true, PingsAreActivity: true, KeepAliveIsActivity: true,
	}
	f := newFixture(t, options, withShortMaintenanceInterval, func(f *fixture) {
		f.timing.ReadTimeout = idleTimeout
		f.timing.IdleTimeout = 4 * idleTimeout
	})
	f.assertStdout(`kept=yes`, "")
	time.Sleep(2 * idleTimeout)
	if f.azure.TerminalsOpen() != 1 || f.azure.TerminalsOpened() != 1 {
		t.Error("the pings did not keep the first terminal open")
	}
	// Azure never closes this terminal, so the service must.
	f.waitUntil("the service closes the terminal", func() bool { return f.azure.TerminalsOpen() == 0 })
	f.assertStdout(`echo $kept`, "yes\n")
}

func TestIdleTimeout_ReplacesContainer(t *testing.T) {
	f := newFixture(t, emulator.Options{IdleTimeout: 3 * time.Second, IdleReplacesContainer: true})
	firstTempDirectory := f.azure.TempDir()
	f.assertStdout(`kept=yes`, "")
	f.waitUntil("the container is replaced", func() bool { return f.azure.TempDir() != firstTempDirectory })
	f.listJobs()
	f.assertRestored(f.runCommand(`echo $kept`), "yes\n")
	f.assertAzAuthenticated()
}
