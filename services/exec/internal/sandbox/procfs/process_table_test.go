//go:build linux

package procfs

import (
	"os/exec"
	"slices"
	"syscall"
	"testing"
)

func TestProcessTable_CachedPerTick(t *testing.T) {
	var table ProcessTable
	getMembers := func(tick int64, pgid int) []int {
		snapshot, err := table.GetSnapshot(tick)
		if err != nil {
			t.Fatal(err)
		}
		return snapshot[pgid]
	}
	getMembers(1, 0)
	child := exec.CommandContext(t.Context(), "sleep", "60")
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = child.Wait() })
	pid := child.Process.Pid
	if members := getMembers(1, pid); members != nil {
		t.Errorf("same tick: members = %v, expected the cached snapshot without them", members)
	}
	if members := getMembers(2, pid); !slices.Equal(members, []int{pid}) {
		t.Errorf("next tick: members = %v, expected [%d]", members, pid)
	}
}
