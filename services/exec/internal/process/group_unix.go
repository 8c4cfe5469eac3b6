//go:build unix

package process

import (
	"errors"
	"os"
	"syscall"
)

func newProcessGroupAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// signalGroup sends signal to the process group that leader created.
func signalGroup(leader *os.Process, signal syscall.Signal) {
	isReaped := errors.Is(leader.Signal(syscall.Signal(0)), os.ErrProcessDone)
	if isReaped && syscall.Kill(leader.Pid, 0) == nil {
		return // An unrelated process has reused the PID.
	}
	_ = syscall.Kill(-leader.Pid, signal)
}
