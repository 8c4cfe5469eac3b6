//go:build linux

package main

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// The target of processProbes is the PID of a process group leader that the test started outside the call. Signal 0
// checks the permission to send a signal without sending one.
var processProbes = probeSet{
	"signal":        withIntTarget(func(pid int) error { return unix.Kill(pid, 0) }),
	"signal-group":  withIntTarget(func(pid int) error { return unix.Kill(-pid, 0) }),
	"signal-thread": withIntTarget(func(pid int) error { return unix.Tgkill(pid, pid, 0) }),
	"pidfd":         withIntTarget(func(pid int) error { return discardValue(unix.PidfdOpen(pid, 0)) }),
	"join-group":    withIntTarget(func(pid int) error { return unix.Setpgid(0, pid) }),
	"own-file":      withIntTarget(func(pid int) error { return discardValue(unix.FcntlInt(0, unix.F_SETOWN, pid)) }),
	"limit":         withIntTarget(func(pid int) error { return unix.Prlimit(pid, unix.RLIMIT_CORE, &unix.Rlimit{}, nil) }),
	"renice":        withIntTarget(func(pid int) error { return unix.Setpriority(unix.PRIO_PROCESS, pid, 19) }),
	"pin":           withIntTarget(setAffinity),
	"arguments":     withIntTarget(func(pid int) error { return discardValue(os.ReadFile(formatProcPath(pid, "cmdline"))) }),
	"environment":   withIntTarget(func(pid int) error { return discardValue(os.ReadFile(formatProcPath(pid, "environ"))) }),
	"descriptors":   withIntTarget(func(pid int) error { return discardValue(os.Readlink(formatProcPath(pid, "fd/0"))) }),
	"system-v":      func(string) error { return createSysVSharedMemory() },
}

func formatProcPath(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }

func setAffinity(pid int) error {
	var cpus unix.CPUSet
	if err := unix.SchedGetaffinity(0, &cpus); err != nil {
		return err
	}
	return unix.SchedSetaffinity(pid, &cpus)
}

func createSysVSharedMemory() error {
	id, err := unix.SysvShmGet(unix.IPC_PRIVATE, 4096, 0o600)
	if err != nil {
		return err
	}
	return discardValue(unix.SysvShmCtl(id, unix.IPC_RMID, nil))
}
