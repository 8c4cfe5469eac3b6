package sandbox

import (
	"net"
	"net/netip"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/protect"
)

// Rules defines what sandboxed processes may do. No path may contain a symlink.
type Rules struct {
	Read paths.Set
	// Write implies Read.
	Write paths.Set
	// Execute lists programs and directories of programs. It implies Read.
	Execute paths.Set
	// Libraries is the subset of Read from which shared libraries may be loaded.
	Libraries paths.Set
	// Denied is excluded from Read and Execute.
	Denied paths.Set
	// Build lets processes execute and load any readable file, and listen and connect to each other on loopback.
	Build bool
	// Proxied lets processes connect to ProxyAddress.
	Proxied bool
	// SharedMemory is a member of Write that replaces /dev/shm.
	SharedMemory string
	// Guard, unless nil, must authorize each modification below Write. The supervisor then performs all of them.
	Guard *protect.Guard
}

// CanRead reports whether a process may read path, which must contain no symlink.
func (r Rules) CanRead(path string) bool {
	return r.Write.Contains(path) || (r.Read.Contains(path) || r.Execute.Contains(path)) && !r.Denied.Contains(path)
}

// CanRun reports whether a process may execute path, which must contain no symlink.
func (r Rules) CanRun(path string) bool {
	return (r.Execute.Contains(path) || r.Build) && r.CanRead(path)
}

func (r Rules) hasNetwork() bool { return r.Build || r.Proxied }

// Proxy serves one connection that a process has made to ProxyAddress, and returns when it is finished. It is called
// concurrently.
type Proxy func(net.Conn)

// ProxyAddress connects each call to its own Proxy. The address exists only in the sandbox's virtual network.
var ProxyAddress = netip.MustParseAddrPort("127.0.0.77:3128")
