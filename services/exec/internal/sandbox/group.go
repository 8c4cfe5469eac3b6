//go:build linux && (amd64 || arm64)

package sandbox

import (
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/procfs"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/seccomp"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/virtualnet"
)

const (
	maxDenialCount = 8
	// killTimeout limits the wait for a killed process, which can be in uninterruptible sleep, for example on an
	// unreachable network mount.
	killTimeout = 5 * time.Second
	// exitGracePeriod lets a subprocess that exits with its parent detect that the parent has exited.
	exitGracePeriod = 50 * time.Millisecond
)

// group is the processes of one call. Each of them is in one of processGroups, because a process can enter a new
// process group only through launcher.forkExec, or through a setpgid or setsid that the supervisor has checked.
type group struct {
	launcher *launcher
	watchdog *watchdog
	disk     diskUsage
	proxy    Proxy
	staged   stagedFiles

	// Only the supervisor uses these two. Both are keyed by thread ID.
	undeliveredSuccesses map[uint32]seccomp.Notification
	umasks               umaskCache

	mu sync.Mutex // guards the fields below
	// processGroups maps each process group ID to its kill switch. The entry for a ForkServer's process group is nil,
	// because launcher.serverGroup owns that switch.
	processGroups map[int]*process.KillSwitch
	awaitedPIDs   map[int]bool // processes that the watchdog must not reap, because a wait needs their exit status
	denials       []process.Denial
	network       *virtualnet.Network // nil until a process uses a socket
	isKilled      bool                // set by SIGKILL, after which no process group may be created
}

// activateGroup creates a group without a watchdog, and makes it the active group of l.
func (l *launcher) activateGroup(proxy Proxy) *group {
	g := &group{
		launcher:             l,
		proxy:                proxy,
		disk:                 diskUsage{sandbox: l.sandbox},
		undeliveredSuccesses: map[uint32]seccomp.Notification{},
		processGroups:        map[int]*process.KillSwitch{},
		awaitedPIDs:          map[int]bool{},
	}
	l.activeGroup.Store(g)
	return g
}

// openGroup returns the group for one call, with its watchdog running.
func (l *launcher) openGroup(cancel func(error), proxy Proxy) *group {
	g := l.activateGroup(proxy)
	g.watchdog = startWatchdog(g, cancel)
	return g
}

// Start implements process.Group.
func (g *group) Start(spec process.Spec) (func() int, error) {
	// Locking mu blocks the supervisor's checks for the child until its process group is registered.
	g.mu.Lock()
	defer g.mu.Unlock()
	g.disk.recordRedirections(spec)
	pid, pidfd, err := g.startProcessGroup(spec)
	if err != nil {
		return nil, err
	}
	if spec.PID != nil {
		*spec.PID = pid
	}
	g.awaitedPIDs[pid] = true
	return func() int { return g.waitForExit(pid, pidfd) }, nil
}

// startProcessGroup starts a process and registers its process group. The caller has locked mu.
func (g *group) startProcessGroup(spec process.Spec) (pid, pidfd int, err error) {
	killSwitch, err := process.NewKillSwitch()
	if err != nil {
		return 0, 0, err
	}
	pid, pidfd, err = g.launcher.forkExec(spec)
	if err != nil {
		killSwitch.Close()
		return 0, 0, err
	}
	_ = killSwitch.Arm(pid) // It fails only for a process that has been reaped.
	g.processGroups[pid] = killSwitch
	return pid, pidfd, nil
}

// removeProcessGroup unregisters pgid and kills any process that is still in it. The caller has locked mu.
func (g *group) removeProcessGroup(pgid int) {
	killSwitch := g.processGroups[pgid]
	if killSwitch != nil {
		killSwitch.Close()
	}
	delete(g.processGroups, pgid)
}

// hasProcessGroup reports whether pgid belongs to the call.
func (g *group) hasProcessGroup(pgid int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.hasProcessGroupLocked(pgid)
}

func (g *group) hasProcessGroupLocked(pgid int) bool {
	_, isFound := g.processGroups[pgid]
	return isFound
}

// hasProcessLocked reports whether the process or thread pid belongs to the call.
func (g *group) hasProcessLocked(pid int) bool {
	pgid, err := unix.Getpgid(pid)
	return err == nil && g.hasProcessGroupLocked(pgid)
}

// listPIDs returns the processes of snapshot that belong to the call.
func (g *group) listPIDs(snapshot procfs.Snapshot) (pids []int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pruneEmptyGroups()
	for pgid := range g.processGroups {
		pids = append(pids, snapshot[pgid]...)
	}
	return pids
}

// waitForExit reaps pid and closes pidfd. It waits in Go's network poller, so a running command occupies no thread.
func (g *group) waitForExit(pid, pidfd int) (exitCode int) {
	_ = unix.SetNonblock(pidfd, true)
	pidFile := os.NewFile(uintptr(pidfd), "pidfd")
	defer pidFile.Close()
	var status syscall.WaitStatus
	var reapedPID int
	rawConn, _ := pidFile.SyscallConn()
	err := rawConn.Read(func(uintptr) bool {
		status, reapedPID = g.disk.reapProcess(pid, unix.WNOHANG)
		return reapedPID != 0
	})
	if err != nil {
		status, reapedPID = g.disk.reapProcess(pid, 0)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.awaitedPIDs, pid)
	if reapedPID != pid {
		return -1 // An unknown status must not be reported as success.
	}
	return process.ExitCode(status)
}

// Signal implements process.Group.
func (g *group) Signal(signal syscall.Signal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.isKilled = g.isKilled || signal == unix.SIGKILL
	g.pruneEmptyGroups()
	for pgid := range g.processGroups {
		_ = unix.Kill(-pgid, signal)
		if signal == unix.SIGKILL {
			_ = unix.Kill(pgid, signal) // The leader's setpgid or setsid may not have completed yet.
		}
	}
}

// Close implements process.Group.
func (g *group) Close() []process.Denial {
	g.mu.Lock()
	isKilled := g.isKilled
	g.mu.Unlock()
	if !isKilled && !waitUntil(exitGracePeriod, g.reapAll) {
		g.recordDenial(process.OrphanKilled, "")
	}
	g.watchdog.stop()
	isEmpty := g.killAll()
	g.installStagedFiles(true)
	l := g.launcher
	l.activeGroup.Store(l.serverGroup)
	g.closeNetwork()
	switch {
	case l.serverGroup == nil && isEmpty:
		l.sandbox.releaseLauncher(l)
	case l.serverGroup == nil:
		l.close()
	case !isEmpty:
		l.serverGroup.Signal(unix.SIGKILL) // No later call may share a launcher with the remaining processes.
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.denials
}

// killAll kills every process, and reports whether all of them exited within killTimeout.
func (g *group) killAll() (isEmpty bool) {
	isEmpty = waitUntil(killTimeout, func() bool {
		g.Signal(unix.SIGKILL)
		return g.reapAll()
	})
	g.mu.Lock()
	defer g.mu.Unlock()
	for pgid := range g.processGroups {
		g.removeProcessGroup(pgid)
	}
	return isEmpty
}

// waitUntil polls condition with exponential backoff, and reports whether it became true within timeout.
func waitUntil(timeout time.Duration, condition func() bool) bool {
	deadline := time.Now().Add(timeout)
	for delay := 50 * time.Microsecond; time.Now().Before(deadline); delay = min(2*delay, 10*time.Millisecond) {
		if condition() {
			return true
		}
		time.Sleep(delay)
	}
	return false
}

// reapAll reaps the exited orphans, whose subreaper is the service, and reports whether no process remains.
func (g *group) reapAll() (isEmpty bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for pgid := range g.processGroups {
		for {
			reapedPID, _ := unix.Wait4(-pgid, nil, unix.WNOHANG|unix.WALL, nil)
			if reapedPID <= 0 {
				break
			}
		}
	}
	g.pruneEmptyGroups()
	return len(g.processGroups) == 0
}

// pruneEmptyGroups removes each ID that is no longer a process or a process group, long before the kernel can reuse
// it for an unrelated process. The caller has locked mu.
func (g *group) pruneEmptyGroups() {
	for pgid := range g.processGroups {
		// The leader is checked first, because it may be about to create the process group.
		if unix.Kill(pgid, 0) == unix.ESRCH && unix.Kill(-pgid, 0) == unix.ESRCH {
			g.removeProcessGroup(pgid)
		}
	}
}

// recordDenial keeps the first maxDenialCount distinct denials.
func (g *group) recordDenial(action process.Action, target string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	denial := process.Denial{Action: action, Target: target}
	if len(g.denials) < maxDenialCount && !slices.Contains(g.denials, denial) {
		g.denials = append(g.denials, denial)
	}
}
