// Package emulator emulates Azure on loopback, for tests, benchmarks and the demo.
//
// It is an HTTPS proxy with its own CA. It serves Entra ID, Resource Manager, Graph, a key vault,
// Relay and a Cloud Shell console under their production host names, so a client needs no
// test-only option. Each terminal is a real bash on a real pty. The proxy never forwards a
// request: it rejects all other hosts.
//
//	azure, err := emulator.Start(emulator.Options{RoundTrip: 40 * time.Millisecond})
//	if err != nil {
//		return err
//	}
//	defer azure.Close()
//	cmd := exec.Command("azshelter", "stdio")
//	cmd.Env = append(os.Environ(), azure.Env()...)
//
// The behaviour follows Azure's documentation and public clients, and has not
// been compared with Azure itself. Behaviour that those sources do not specify is a field of [Options].
// Where they give no status or message for an error, the emulator's is invented.
//
// A container is two directories and a process tree, not a sandbox. Its shells run as the
// current user, and any local process that can connect to the proxy's port can use them.
// Shells require Linux. Each runs under a re-executed copy of the importing program,
// which kills the shell and its descendants even if that program is killed.
package emulator
