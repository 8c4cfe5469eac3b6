//go:build linux && (amd64 || arm64)

package az

import (
	"context"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/azshelter/azshelter/internal/azforkserver"
	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox"
	"github.com/azshelter/azshelter/services/exec/internal/tool"
)

// readyTimeout is how long a call waits for a fork server that is importing modules.
const readyTimeout = 100 * time.Millisecond

// forkServerLauncher implements [tool.Launcher]. It runs one caller's az commands in children of a fork server, which
// is in the same sandbox. The first call starts the fork server, which exits when it is idle.
type forkServerLauncher struct {
	installation *installation
	sandbox      *sandbox.Sandbox
	env          []string

	// Close cancels ctx.
	ctx    context.Context
	cancel context.CancelFunc
	// readyGroups is unbuffered, and has a sender while the fork server is ready for a call.
	readyGroups chan *leasedGroup

	isRunning       atomic.Bool
	isLeased        atomic.Bool
	hasImportFailed atomic.Bool
}

// NewLauncher implements [tool.Installation]. It starts no process.
func (i *installation) NewLauncher(toolSandbox *sandbox.Sandbox, env []string) tool.Launcher {
	l := &forkServerLauncher{installation: i, sandbox: toolSandbox, env: env, readyGroups: make(chan *leasedGroup)}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l
}

// Open implements [tool.Launcher]. The group uses the fork server if it is ready, and otherwise a new process.
func (l *forkServerLauncher) Open(onLimitExceeded func(error), proxy sandbox.Proxy) (process.Group, error) {
	if l.isRunning.CompareAndSwap(false, true) {
		if l.hasImportFailed.Load() || !l.installation.tool.forkServers.TryGo(l.runForkServer) {
			l.isRunning.Store(false)
		}
	} else if !l.isLeased.Load() {
		select {
		case group := <-l.readyGroups:
			l.isLeased.Store(true)
			group.Group, group.trackFork = group.server.Open(onLimitExceeded, proxy)
			return group, nil
		case <-time.After(readyTimeout):
		}
	}
	return l.sandbox.Open(onLimitExceeded, proxy)
}

// HasBackgroundProcess implements [tool.Launcher].
func (l *forkServerLauncher) HasBackgroundProcess() bool { return l.isRunning.Load() }

// Close implements [tool.Launcher].
func (l *forkServerLauncher) Close() { l.cancel() }

// runForkServer starts a fork server and leases it to calls until it exits. It always returns nil: without a fork
// server az starts in a new process, so no failure here fails a call.
func (l *forkServerLauncher) runForkServer() error {
	defer l.isRunning.Store(false)
	logger := l.installation.tool.logger
	client, server, err := l.startForkServer()
	if err != nil {
		logger.Warn("az runs without a fork server, which did not start", "cause", err)
		return nil
	}
	defer client.Close()
	defer server.Close()
	for isFirst := true; ; isFirst = false {
		lease, err := client.AcquireLease(l.ctx)
		if err != nil {
			if isFirst && l.ctx.Err() == nil {
				l.hasImportFailed.Store(true)
				logger.Warn("az runs without a fork server, which is incompatible with this installation", "cause", err)
			}
			return nil
		}
		group := &leasedGroup{launcher: l, server: server, lease: lease, closed: make(chan struct{})}
		if !l.offerLease(group, client.Done()) {
			return nil
		}
	}
}

func (l *forkServerLauncher) startForkServer() (*azforkserver.Client, *sandbox.ForkServer, error) {
	devNull, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return nil, nil, err
	}
	defer devNull.Close()
	client, stdin, err := azforkserver.NewClient()
	if err != nil {
		return nil, nil, err
	}
	defer stdin.Close()
	server, err := l.sandbox.StartForkServer(process.Spec{
		Path:      l.installation.pythonPath,
		Args:      l.installation.buildPythonCommand(azforkserver.Source),
		Env:       l.env,
		Directory: "/",
		Stdin:     stdin,
		Stdout:    devNull,
		Stderr:    devNull,
	})
	if err != nil {
		client.Close()
		return nil, nil, err
	}
	return client, server, nil
}

// offerLease blocks until a call has received and closed group, and reports whether the fork server is still usable.
func (l *forkServerLauncher) offerLease(group *leasedGroup, serverExited <-chan struct{}) (isUsable bool) {
	defer group.lease.Close()
	select {
	case l.readyGroups <- group:
		<-group.closed
		return !group.hasForkFailed
	case <-serverExited:
	case <-l.ctx.Done():
	}
	return false
}

// leasedGroup is the process group of the call that has the fork server's lease.
type leasedGroup struct {
	process.Group
	trackFork     func(fork func())
	launcher      *forkServerLauncher
	server        *sandbox.ForkServer
	lease         *azforkserver.Lease
	hasForkFailed bool
	closed        chan struct{}
}

// Start implements [process.Group]. If the fork server does not fork, it starts a new process.
func (g *leasedGroup) Start(spec process.Spec) (func() int, error) {
	prefixLength := len(g.launcher.installation.BuildCommand(nil))
	var pid int
	var err error
	g.trackFork(func() {
		pid, err = g.lease.Start(azforkserver.Request{
			Arguments: spec.Args[prefixLength:],
			Directory: spec.Directory,
			Variables: spec.Env,
			Stdin:     spec.Stdin,
			Stdout:    spec.Stdout,
			Stderr:    spec.Stderr,
		})
	})
	g.hasForkFailed = err != nil
	if g.hasForkFailed {
		return g.Group.Start(spec)
	}
	if spec.PID != nil {
		*spec.PID = pid
	}
	return g.waitForExit, nil
}

func (g *leasedGroup) waitForExit() int {
	exitCode, err := g.lease.Wait()
	if err != nil {
		return 128 + int(syscall.SIGKILL) // The child is killed when the fork server exits.
	}
	return exitCode
}

// Close implements [process.Group].
func (g *leasedGroup) Close() []process.Denial {
	defer close(g.closed)
	defer g.launcher.isLeased.Store(false)
	return g.Group.Close()
}
