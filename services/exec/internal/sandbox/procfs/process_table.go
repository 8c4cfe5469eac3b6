//go:build linux

package procfs

import (
	"sync"

	"golang.org/x/sys/unix"
)

// Snapshot maps each process group ID to the PIDs of its members. It must not be modified.
type Snapshot map[int][]int

// TakeSnapshot scans /proc for every visible process.
func TakeSnapshot() (Snapshot, error) {
	pids, err := ListIDs("/proc")
	if err != nil {
		return nil, err
	}
	snapshot := Snapshot{}
	for _, pid := range pids {
		if pgid, err := unix.Getpgid(pid); err == nil {
			snapshot[pgid] = append(snapshot[pgid], pid)
		}
	}
	return snapshot, nil
}

// ProcessTable caches a Snapshot for one tick of its users' clock. Its zero value is ready to use.
type ProcessTable struct {
	mu       sync.Mutex // guards the fields below, and is locked during a scan
	tick     int64
	snapshot Snapshot
}

// GetSnapshot returns a Snapshot that was taken at tick or later.
func (t *ProcessTable) GetSnapshot(tick int64) (Snapshot, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.snapshot != nil && tick <= t.tick {
		return t.snapshot, nil
	}
	snapshot, err := TakeSnapshot()
	if err != nil {
		return nil, err
	}
	t.tick = tick
	t.snapshot = snapshot
	return snapshot, nil
}
