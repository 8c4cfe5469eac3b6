package process

import (
	"os"
	"sync"
	"syscall"
)

// Unconfined is a Group with no sandbox. Its zero value is ready to use.
type Unconfined struct {
	mu           sync.Mutex // guards the fields below
	leaders      []*os.Process
	killSwitches []*KillSwitch
}

// Start implements Group.
func (u *Unconfined) Start(spec Spec) (func() int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	killSwitch, err := NewKillSwitch()
	if err != nil {
		return nil, err
	}
	leader, err := os.StartProcess(spec.Path, spec.Args, &os.ProcAttr{
		Dir:   spec.Directory,
		Env:   spec.Env,
		Files: []*os.File{spec.Stdin, spec.Stdout, spec.Stderr},
		Sys:   newProcessGroupAttr(),
	})
	if err != nil {
		killSwitch.Close()
		return nil, err
	}
	_ = killSwitch.Arm(leader.Pid) // It fails only for a process that has been reaped.
	u.killSwitches = append(u.killSwitches, killSwitch)
	if spec.PID != nil {
		*spec.PID = leader.Pid
	}
	u.leaders = append(u.leaders, leader)
	return func() int {
		state, err := leader.Wait()
		if err != nil {
			return -1
		}
		return ExitCode(state.Sys().(syscall.WaitStatus))
	}, nil
}

// Signal implements Group. It does not reach a descendant that has left its process group.
func (u *Unconfined) Signal(signal syscall.Signal) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, leader := range u.leaders {
		signalGroup(leader, signal)
	}
}

// Close implements Group.
func (u *Unconfined) Close() []Denial {
	u.Signal(syscall.SIGKILL)
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, killSwitch := range u.killSwitches {
		killSwitch.Close()
	}
	return nil
}
