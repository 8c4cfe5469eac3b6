package process

import (
	"os"
	"syscall"
)

func newProcessGroupAttr() *syscall.SysProcAttr { return nil }

// signalGroup kills only leader, because Windows has no signals.
func signalGroup(leader *os.Process, _ syscall.Signal) { _ = leader.Kill() }
