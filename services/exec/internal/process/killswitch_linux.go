package process

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// KillSwitch has the kernel send SIGKILL to a process group when this process
// exits, even by SIGKILL. It needs no privilege and no monitor process.
//
// It is a pipe with signal-driven I/O, whose signal is SIGKILL and whose owner
// is the group: closing one end signals the owner of the other. Both ends are
// armed because the order in which exit closes them is unspecified. The kernel
// references the group itself, so a reused process ID is never signalled.
type KillSwitch struct{ pipe [2]int }

// NewKillSwitch returns a switch with no target. The caller must close it.
func NewKillSwitch() (*KillSwitch, error) {
	k := &KillSwitch{}
	err := unix.Pipe2(k.pipe[:], unix.O_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("creating the kill switch's pipe: %w", err)
	}
	err = errors.Join(k.setOnBothEnds(unix.F_SETSIG, int(unix.SIGKILL)), k.setOnBothEnds(unix.F_SETFL, unix.O_ASYNC))
	if err != nil {
		k.Close()
		return nil, fmt.Errorf("enabling signal-driven I/O on the kill switch's pipe: %w", err)
	}
	return k, nil
}

// Arm targets the process group that leaderPID leads or is about to create.
func (k *KillSwitch) Arm(leaderPID int) error { return k.setOnBothEnds(unix.F_SETOWN, -leaderPID) }

// Close kills any process that is still in the target group. Call it once.
func (k *KillSwitch) Close() {
	unix.Close(k.pipe[0])
	unix.Close(k.pipe[1])
}

func (k *KillSwitch) setOnBothEnds(command, value int) error {
	for _, fd := range k.pipe {
		_, err := unix.FcntlInt(uintptr(fd), command, value)
		if err != nil {
			return err
		}
	}
	return nil
}
