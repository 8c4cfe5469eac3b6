package emulator

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// Background jobs can keep the pty open after the shell has exited, so reads after
// the exit are limited in time and in size.
const (
	drainTimeout = 200 * time.Millisecond
	drainBytes   = 128 << 10
)

// shell is a program that runs on a pty, as the child of a subreaper process.
type shell struct {
	master         *os.File
	subreaperStdin io.Closer // closing it makes the subreaper kill all its descendants
	exited         atomic.Bool
	reaped         chan struct{} // closed once the subreaper, and therefore every descendant, has exited
}

func startShell(argv, env []string, dir string, size windowSize) (*shell, error) {
	master, tty, err := openPty()
	if err != nil {
		return nil, err
	}
	defer tty.Close()
	s := &shell{master: master, reaped: make(chan struct{})}
	s.resize(size)

	subreaper := &exec.Cmd{
		Path:       "/proc/self/exe",
		Args:       append([]string{subreaperName}, argv...),
		Env:        env,
		Dir:        dir,
		ExtraFiles: []*os.File{tty},
		// In a new session, the subreaper does not get the tests' Ctrl-C, so it can clean up after they exit.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	subreaperStdin, inErr := subreaper.StdinPipe()
	subreaperStdout, outErr := subreaper.StdoutPipe()
	err = errors.Join(inErr, outErr)
	if err == nil {
		err = subreaper.Start()
	}
	if err != nil {
		return nil, errors.Join(err, master.Close())
	}
	s.subreaperStdin = subreaperStdin
	go func() {
		defer close(s.reaped)
		_, _ = io.Copy(io.Discard, subreaperStdout)
		s.exited.Store(true)
		_ = master.SetReadDeadline(time.Now().Add(drainTimeout))
		_ = subreaper.Wait()
	}()
	return s, nil
}

// openPty returns a non-blocking master. Closing a blocking master would not send
// SIGHUP to the shell until a read in progress had returned.
func openPty() (master, tty *os.File, err error) {
	blocking, tty, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer blocking.Close()
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, nil, errors.Join(err, tty.Close())
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, nil, errors.Join(err, tty.Close(), unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), blocking.Name()), tty, nil
}

// readOutput yields the pty's output until the shell exits or the pty is closed.
func (s *shell) readOutput(yield func([]byte) bool) {
	buffer := make([]byte, 32<<10)
	for drained := 0; drained < drainBytes; {
		exited := s.exited.Load()
		if exited {
			_ = s.master.SetReadDeadline(time.Now().Add(drainTimeout))
		}
		n, err := s.master.Read(buffer)
		if err != nil || !yield(bytes.Clone(buffer[:n])) {
			return
		}
		if exited {
			drained += n
		}
	}
}

// write sends input to the shell. As on a real terminal, the input is discarded if the shell has exited.
func (s *shell) write(data []byte) { _, _ = s.master.Write(data) }

func (s *shell) resize(size windowSize) {
	if raw, err := s.master.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Col: size.cols, Row: size.rows})
		})
	}
}

// closePty closes the master, so the kernel sends SIGHUP to the shell. Jobs in other sessions keep running.
func (s *shell) closePty() { _ = s.master.Close() }

// killAll kills the shell and all its descendants, and returns once they have exited.
func (s *shell) killAll() {
	_ = s.subreaperStdin.Close()
	<-s.reaped
}
