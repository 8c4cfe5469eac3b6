package reaper

import (
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func startZombie(t *testing.T) *exec.Cmd {
	t.Helper()
	child := exec.Command("sh", "-c", "exit 7")
	err := child.Start()
	if err != nil {
		t.Fatal(err)
	}
	deadline := time.Now().Add(time.Minute)
	for !hasZombie(unix.P_PID, child.Process.Pid) {
		if time.Now().After(deadline) {
			t.Fatal("the child did not exit")
		}
		time.Sleep(time.Millisecond)
	}
	return child
}

func TestScanZombies_ReapsOnlyZombiesOfThePreviousScan(t *testing.T) {
	abandoned := startZombie(t)
	previous := scanZombies(nil)
	awaited := startZombie(t)
	scanZombies(previous)

	if hasZombie(unix.P_PID, abandoned.Process.Pid) {
		t.Error("a child that was a zombie in both scans was not reaped")
	}
	err := awaited.Wait()
	if awaited.ProcessState.ExitCode() != 7 {
		t.Errorf("expected exit code 7 from the newer child, got %v", err)
	}
}
