//go:build linux && az

package cloudshell_test

import (
	"testing"

	"github.com/azshelter/azshelter/test/emulator"
)

func TestRealAz_ReceivesTokens(t *testing.T) {
	f := newFixture(t, emulator.Options{RealAz: true})
	f.assertContains(f.runDoctor(false), "ok Command")
	f.azure.ExpireTokens()
	f.assertAzAuthenticated()
	f.assertStdout(formatTokenCommand("https://vault.azure.net"), "Bearer\n")
}
