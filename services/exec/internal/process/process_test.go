//go:build unix

package process_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/azshelter/azshelter/services/exec/internal/process"
)

const testTimeout = time.Minute

// startShell runs script in group. stdout is the read end of its output, with a deadline of testTimeout.
func startShell(t *testing.T, group process.Group, script string) (wait func() int, stdout *os.File) {
	t.Helper()
	stdout, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	t.Cleanup(func() { stdout.Close() })
	_ = stdout.SetReadDeadline(time.Now().Add(testTimeout))
	var pid int
	wait, err = group.Start(process.Spec{
		Path:      "/bin/sh",
		Args:      []string{"sh", "-c", script},
		Env:       []string{"PATH=" + os.Getenv("PATH"), "NAME=value"},
		Directory: "/",
		Stdout:    writer,
		Stderr:    writer,
		PID:       &pid,
	})
	if err != nil || pid == 0 {
		t.Fatalf("Start: PID = %d, err = %v", pid, err)
	}
	return wait, stdout
}

func TestUnconfinedStart_AppliesSpec(t *testing.T) {
	var group process.Unconfined
	defer group.Close()
	wait, stdout := startShell(t, &group, `echo "$NAME" "$(pwd)"; exit 7`)
	output, err := io.ReadAll(stdout)
	if err != nil || strings.TrimSpace(string(output)) != "value /" {
		t.Fatalf("output = %q, %v, expected %q", output, err, "value /")
	}
	if exitCode := wait(); exitCode != 7 {
		t.Errorf("exit code = %d, expected 7", exitCode)
	}
}

func TestUnconfinedStart_ReturnsErrNotExistForMissingProgram(t *testing.T) {
	var group process.Unconfined
	defer group.Close()
	_, err := group.Start(process.Spec{Path: t.TempDir() + "/missing", Args: []string{"missing"}})
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("err = %v, expected fs.ErrNotExist", err)
	}
}

func TestUnconfinedSignal_SetsShellExitCode(t *testing.T) {
	var group process.Unconfined
	defer group.Close()
	wait, _ := startShell(t, &group, "exec sleep 60")
	group.Signal(syscall.SIGTERM)
	if exitCode := wait(); exitCode != 143 {
		t.Errorf("exit code = %d, expected 143", exitCode)
	}
}

func TestUnconfinedClose_KillsOrphans(t *testing.T) {
	var group process.Unconfined
	wait, stdout := startShell(t, &group, "sleep 120 &")
	wait()
	group.Close()
	if _, err := io.ReadAll(stdout); err != nil {
		t.Errorf("the orphan still has stdout open: %v", err)
	}
}

func TestWithTracing_ReturnsSameGroupWithoutRecordingSpan(t *testing.T) {
	group := &process.Unconfined{}
	if wrapped := process.WithTracing(t.Context(), group); wrapped != process.Group(group) {
		t.Errorf("got a %T, expected the same group", wrapped)
	}
}
