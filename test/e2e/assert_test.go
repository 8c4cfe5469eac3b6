//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/azshelter/azshelter/test/harness"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func mustSucceed(err error) {
	if err != nil {
		panic(err)
	}
}

// waitUntil polls condition, and fails the test if it is still false after harness.Timeout.
func waitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(harness.Timeout); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until", description)
		}
	}
}

func waitForLog(t *testing.T, server *harness.Process, phrase string) {
	t.Helper()
	waitUntil(t, "the log contains "+phrase, func() bool { return strings.Contains(server.Log(), phrase) })
}

func pathExists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func assertOutput(t *testing.T, result harness.Result, stdout string, exitCode int) {
	t.Helper()
	if result.IsError || result.Stdout != stdout || result.Exit() != exitCode {
		t.Errorf("expected %q and exit code %d, got %.200q:\n%.2000s", stdout, exitCode, result.Stdout, result.Text())
	}
}

func assertError(t *testing.T, result harness.Result, phrases ...string) {
	t.Helper()
	if !result.IsError || len(result.Content) != 1 {
		t.Errorf("expected an error in one text item, got:\n%.2000s", result.Text())
	}
	assertContains(t, result.Text(), phrases...)
}

func assertContains(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("expected %q in:\n%.2000s", phrase, text)
		}
	}
}

// sleepProcess is a command that writes its PID to pidFile and sleeps, so that a test can observe its start and exit.
type sleepProcess struct{ pidFile string }

func (f *localFixture) newSleepProcess(name string) sleepProcess {
	return sleepProcess{filepath.Join(f.workspace, name+".pid")}
}

func (p sleepProcess) script() string { return "echo $$ >" + p.pidFile + "; exec sleep 300" }

func (p sleepProcess) command() []string { return []string{"sh", "-c", p.script()} }

func (p sleepProcess) waitForStart(t *testing.T) {
	t.Helper()
	waitUntil(t, "the command starts", func() bool { return p.readProcPath() != "" })
}

// readProcPath returns /proc/PID, or "" if the process has not written pidFile yet.
func (p sleepProcess) readProcPath() string {
	if pid, _ := os.ReadFile(p.pidFile); len(pid) > 0 {
		return "/proc/" + strings.TrimSpace(string(pid))
	}
	return ""
}

// isReaped reports whether the process has started and no longer exists, not even as a zombie.
func (p sleepProcess) isReaped() bool { return p.readProcPath() != "" && !pathExists(p.readProcPath()) }
