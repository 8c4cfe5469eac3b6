package emulator

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// subreaperName is argv[0] of the subreaper process, which is the parent of one shell and replaces the
// container's init. With PR_SET_CHILD_SUBREAPER it inherits every orphaned descendant, even after setsid,
// a double fork or a cleared environment, so it only ever has to signal its own children.
//
// It receives the pty as descriptor 3, closes its stdout when the shell exits,
// and kills all remaining descendants when its stdin reaches EOF.
const subreaperName = "azure-emulator-subreaper"

// PR_SET_CHILD_SUBREAPER applies only to the calling process, so the subreaper is a re-execution of this program.
func init() {
	if len(os.Args) < 2 || os.Args[0] != subreaperName {
		return
	}
	const ttyDescriptor = 3
	syscall.CloseOnExec(ttyDescriptor)
	// The shell must not inherit the test process's descriptors either. CLOSE_RANGE_CLOEXEC requires Linux 5.11.
	_ = unix.CloseRange(ttyDescriptor, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	tty := os.NewFile(ttyDescriptor, "tty")
	if err := runSubreaper(os.Args[1:], tty); err != nil {
		fmt.Fprintln(tty, subreaperName+":", err)
	}
	syscall.Exit(0) // os.Exit would wait a second under the race detector
}

func runSubreaper(argv []string, tty *os.File) error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	// Handling SIGHUP and SIGINT resets them to the default in the shell, even if they were ignored, as under nohup.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGCHLD, syscall.SIGHUP, syscall.SIGINT)
	shell, err := os.StartProcess(argv[0], argv, &os.ProcAttr{
		Files: []*os.File{tty, tty, tty},
		Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: true},
	})
	if err != nil {
		return err
	}
	_ = tty.Close()

	stdinClosed := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		close(stdinClosed)
	}()
	for reapChildren(shell.Pid) {
		select {
		case <-signals:
		case <-stdinClosed:
			killChildren() // their children are reparented to this process and killed in the next iteration
			time.Sleep(time.Millisecond)
		}
	}
	return nil
}

// reapChildren reaps the children that have exited, and reports whether any children remain.
func reapChildren(shellPID int) bool {
	for {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		switch {
		case errors.Is(err, syscall.ECHILD):
			return false
		case pid == 0:
			return true
		case pid == shellPID:
			_ = os.Stdout.Close()
		}
	}
}

// killChildren sends SIGKILL to each child. It cannot signal an unrelated process, because a child's PID is
// not reused until reapChildren, which runs on the same goroutine, has reaped it.
func killChildren() {
	self := strconv.Itoa(os.Getpid())
	paths, _ := filepath.Glob("/proc/[0-9]*")
	for _, path := range paths {
		stat, _ := os.ReadFile(path + "/stat")
		// The state and the parent PID follow the command name, which may itself contain parentheses.
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if pid, err := strconv.Atoi(filepath.Base(path)); err == nil && len(fields) > 1 && string(fields[1]) == self {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}
