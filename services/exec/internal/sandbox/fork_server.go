//go:build linux && (amd64 || arm64)

package sandbox

import (
	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/process"
)

// ForkServer is a long-lived sandboxed process that forks once for each call. A forked process cannot change its
// supervisor, so all those calls use the server's launcher.
//
// Between calls, the server's system calls are attributed to its own group, which has no proxy. During a call the
// server must only wait: it is not a member of the call's group, whose processes cannot signal it.
type ForkServer struct {
	serverGroup *group
	pid         int
}

// StartForkServer starts spec on a launcher that is reserved for it until [ForkServer.Close].
func (s *Sandbox) StartForkServer(spec process.Spec) (*ForkServer, error) {
	l, err := s.acquireLauncher()
	if err != nil {
		return nil, err
	}
	serverGroup := l.activateGroup(nil)
	l.serverGroup = serverGroup
	serverGroup.mu.Lock()
	defer serverGroup.mu.Unlock()
	pid, pidfd, err := serverGroup.startProcessGroup(spec)
	if err != nil {
		l.close()
		return nil, err
	}
	unix.Close(pidfd)
	return &ForkServer{serverGroup, pid}, nil
}

// Open is like [Sandbox.Open]. Only one group may be open at a time.
//
// trackFork calls fork, which must make the server fork, and must return once the child has left the server's process
// group. The child then belongs to the call, as do its descendants.
func (f *ForkServer) Open(cancel func(error), proxy Proxy) (_ process.Group, trackFork func(fork func())) {
	g := f.serverGroup.launcher.openGroup(cancel, proxy)
	return g, func(fork func()) {
		g.mu.Lock()
		g.processGroups[f.pid] = nil
		g.awaitedPIDs[f.pid] = true
		g.mu.Unlock()
		fork()
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.processGroups, f.pid)
	}
}

// Close kills the server. No group may be open.
func (f *ForkServer) Close() {
	f.serverGroup.killAll()
	f.serverGroup.launcher.activeGroup.Store(nil)
	f.serverGroup.closeNetwork()
	f.serverGroup.launcher.close()
}
