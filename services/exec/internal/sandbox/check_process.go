//go:build linux && (amd64 || arm64)

package sandbox

import (
	"math"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/descriptors"
	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/procfs"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/seccomp"
)

// checkPIDArg returns a handler that allows a system call only if its argument at index is a process or thread of the
// same call.
func checkPIDArg(index int) handler {
	return func(r *syscallRequest) error { return r.checkPID(r.IntArg(index)) }
}

func checkKill(r *syscallRequest) error {
	pid := r.IntArg(0)
	switch {
	case pid > 0:
		return r.checkPID(pid)
	case pid == 0 || r.group.hasProcessGroup(-pid):
		return seccomp.ErrContinue
	case pid < -1 && unix.Kill(pid, 0) == unix.ESRCH:
		return unix.ESRCH
	}
	return r.deny(process.AccessOtherProcess, "", unix.EPERM)
}

func (r *syscallRequest) checkPID(pid int) error {
	if pid <= 0 {
		return unix.EINVAL
	}
	pgid, err := unix.Getpgid(pid)
	if err != nil {
		return err
	}
	if !r.group.hasProcessGroup(pgid) {
		return r.deny(process.AccessOtherProcess, "", unix.EPERM)
	}
	return seccomp.ErrContinue
}

// checkSetsid registers the process group that setsid is about to create.
func checkSetsid(r *syscallRequest) error {
	pid, err := r.readTargetPID()
	if err != nil {
		return err
	}
	return r.group.registerProcessGroup(pid, pid)
}

func checkSetpgid(r *syscallRequest) error {
	if highBits := uint32(r.Args[1] >> 32); highBits != 0 && highBits != math.MaxUint32 {
		// This is a wrong guess at launcher.setpgidSecret. Killing the call prevents a second guess.
		r.group.Signal(unix.SIGKILL)
		return unix.EPERM
	}
	pid := r.IntArg(0)
	pgid := r.IntArg(1)
	if pid < 0 || pgid < 0 {
		return unix.EINVAL
	}
	if pid == 0 {
		targetPID, err := r.readTargetPID()
		if err != nil {
			return err
		}
		pid = targetPID
	}
	if pgid == 0 {
		pgid = pid
	}
	return r.group.registerProcessGroup(pid, pgid)
}

// readTargetPID returns the process that the target thread belongs to.
func (r *syscallRequest) readTargetPID() (int, error) {
	pid := procfs.ReadFileOrEmpty(int(r.ThreadID), "status").IntField("Tgid")
	if pid == 0 {
		return 0, unix.ESRCH
	}
	return int(pid), nil
}

// registerProcessGroup returns seccomp.ErrContinue if pid, a process of the call, may move to pgid. That is either one
// of the call's process groups, or a new one that pid leads, which it then registers.
func (g *group) registerProcessGroup(pid, pgid int) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.isKilled || !g.hasProcessLocked(pid) || pgid != pid && !g.hasProcessGroupLocked(pgid) {
		return unix.EPERM
	}
	if g.hasProcessGroupLocked(pgid) {
		return seccomp.ErrContinue
	}
	// A kill switch uses two descriptors, so a call must not accumulate them.
	g.pruneEmptyGroups()
	if len(g.processGroups) > g.launcher.sandbox.limits.ProcessCount || !descriptors.HasFree(descriptors.ReservedCount) {
		return unix.EAGAIN
	}
	killSwitch, err := process.NewKillSwitch()
	if err != nil {
		return err
	}
	err = killSwitch.Arm(pgid)
	if err != nil {
		killSwitch.Close()
		return err
	}
	g.processGroups[pgid] = killSwitch
	return seccomp.ErrContinue
}
