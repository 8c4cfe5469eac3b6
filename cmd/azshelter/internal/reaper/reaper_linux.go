// Package reaper collects orphans that the kernel reparents to this process,
// because it is a subreaper or a container's PID 1. An Azure credential's az, for
// example, leaves a telemetry process behind.
package reaper

import (
	"context"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const scanInterval = 2 * time.Second

// ReapOrphans runs until ctx ends. It reaps only a child that is a zombie in two
// consecutive scans, so it does not take an exit status from code that waits for
// its own child. It polls because a SIGCHLD handler would slow every command.
func ReapOrphans(ctx context.Context) {
	var zombies map[int]bool
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(scanInterval):
			zombies = scanZombies(zombies)
		}
	}
}

// scanZombies reaps the zombie children that are in previous, and returns the others.
func scanZombies(previous map[int]bool) map[int]bool {
	if !hasZombie(unix.P_ALL, 0) {
		return nil
	}
	zombies := map[int]bool{}
	entries, _ := os.ReadDir("/proc") // After a failure, the next scan starts over.
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || !hasZombie(unix.P_PID, pid) {
			continue
		}
		if previous[pid] {
			_, _ = unix.Wait4(pid, nil, unix.WNOHANG|unix.WALL, nil)
		} else {
			zombies[pid] = true
		}
	}
	return zombies
}

// hasZombie takes the first two arguments of waitid, and reaps nothing.
func hasZombie(idType, id int) bool {
	var info unix.Siginfo
	err := unix.Waitid(idType, id, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil)
	return err == nil && info.Signo != 0
}
