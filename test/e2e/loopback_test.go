//go:build linux

package e2e

import (
	"net"
	"os"
	"strings"
	"testing"
)

func TestConfinementOfLoopback_IsolatesPortsPerCall(t *testing.T) {
	forEachLandlockABI(t, func(f *localFixture) {
		client := f.setEnv("ALLOW_COMMANDS=sandboxprobe,env", "AZSHELTER_BUILD_COMMANDS=sandboxprobe").startStdio()
		for _, address := range []string{"127.0.0.1:0", "[::1]:0", "localhost:0", ":0"} {
			assertOutput(f.T, client.runCommand(f.T, "sandboxprobe", "serve-itself", address), "", 0)
		}
		result := client.runCommand(f.T, "env", "sandboxprobe", "serve-itself", "127.0.0.1:0")
		assertContains(f.T, result.Notes, "has no network")

		// A port that is bound on the host is free inside the call, and the host's listener is unreachable.
		hostListener := must(net.Listen("tcp", "127.0.0.1:0"))
		defer hostListener.Close()
		assertOutput(f.T, client.runCommand(f.T, "sandboxprobe", "serve-itself", hostListener.Addr().String()), "", 0)
		result = client.runCommand(f.T, "sandboxprobe", "tcp", hostListener.Addr().String())
		assertContains(f.T, result.Notes, "denied a direct connection to "+hostListener.Addr().String())

		client.runAsync(f.Context(), strings.Fields("sandboxprobe serve address"), 300)
		var address []byte
		waitUntil(f.T, "the other call listens", func() bool {
			address, _ = os.ReadFile(f.workspace + "/address")
			return strings.Contains(string(address), ":")
		})
		assertContains(f.T, client.runCommand(f.T, "sandboxprobe", "tcp", string(address)).Stderr, "connection refused")
		assertOutput(f.T, client.runCommand(f.T, "sandboxprobe", "serve-itself", string(address)), "", 0)
	})
}
