//go:build linux

package main

import (
	"bytes"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// The target of resourceProbes is a process count or a size in MiB. Each probe consumes that amount for long enough
// to be sampled, and then exits.
var resourceProbes = probeSet{
	"processes":                  withIntTarget(startProcesses),
	"memory":                     withIntTarget(allocateMemory),
	"memory-without-main-thread": withIntTarget(allocateMemoryWithoutMainThread),
	"disk":                       withIntTarget(writeFiles),
	// The target is a guess at the secret in the high 32 bits of pgid, with which setpgid bypasses the supervisor.
	"guess-secret": withIntTarget(func(guess int) error { return unix.Setpgid(0, guess<<32) }),
}

// allocateMemoryWithoutMainThread requires main to run on the main thread.
func init() { runtime.LockOSThread() }

func startProcesses(count int) error {
	var commands []*exec.Cmd
	for range count {
		command := exec.Command("sleep", "2")
		if err := command.Start(); err != nil {
			return err
		}
		commands = append(commands, command)
	}
	for _, command := range commands {
		_ = command.Wait()
	}
	return nil
}

func allocateMemory(mebibytes int) error {
	buffer := bytes.Repeat([]byte{1}, mebibytes<<20)
	time.Sleep(2 * time.Second)
	runtime.KeepAlive(buffer)
	return nil
}

func allocateMemoryWithoutMainThread(mebibytes int) error {
	go func() {
		time.Sleep(200 * time.Millisecond)
		_ = allocateMemory(mebibytes)
		os.Exit(0)
	}()
	_, _, errno := unix.Syscall(unix.SYS_EXIT, 0, 0, 0)
	return errno
}

// writeFiles writes slowly, because the watchdog takes its first sample after 50 ms.
func writeFiles(mebibytes int) error {
	for i := range mebibytes {
		if err := os.WriteFile(makeUniqueName("fill")+strconv.Itoa(i), bytes.Repeat([]byte{1}, 1<<20), 0o600); err != nil {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}
