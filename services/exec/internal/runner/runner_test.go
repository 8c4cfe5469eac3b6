//go:build unix

package runner_test

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/azshelter/azshelter/services/exec/internal/cmdline"
	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/runner"
)

const testTimeout = time.Minute

// directoryOpener is a runner.FileOpener for paths relative to one directory.
type directoryOpener string

func (d directoryOpener) Open(path string, flag int, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(filepath.Join(string(d), path), flag, mode)
}

func (d directoryOpener) CreateUnlinked(string) (*os.File, error) {
	file, err := os.CreateTemp(string(d), "")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

type fixture struct {
	t              *testing.T
	command        runner.Command
	stdout, stderr bytes.Buffer
}

// newFixture prepares an unconfined run of args in a new directory, in which "file" contains "b\na\n".
func newFixture(t *testing.T, args ...string) *fixture {
	commandList, err := cmdline.Parse(args)
	if err != nil {
		t.Fatal(err)
	}
	directory := t.TempDir()
	if err := os.WriteFile(filepath.Join(directory, "file"), []byte("b\na\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	group := &process.Unconfined{}
	f := &fixture{t: t}
	f.command = runner.Command{
		CommandList:      commandList,
		Directory:        directory,
		Programs:         map[string]runner.Program{},
		Groups:           []process.Group{group},
		Files:            directoryOpener(directory),
		MaxDeferredBytes: 1 << 20,
		Stdout:           &f.stdout,
		Stderr:           &f.stderr,
	}
	for stage := range commandList.Stages() {
		path, err := exec.LookPath(stage.Args[0])
		if err != nil {
			path = filepath.Join(directory, stage.Args[0])
		}
		f.command.Programs[stage.Args[0]] = runner.Program{Path: path, Env: os.Environ(), Group: group}
	}
	return f
}

func (f *fixture) run(ctx context.Context) runner.Outcome {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(ctx, testTimeout)
	defer cancel()
	outcome, err := runner.Run(ctx, f.command)
	if err != nil {
		f.t.Fatal(err)
	}
	return outcome
}

// writerFunc calls itself on each Write and discards the data.
type writerFunc func()

func (w writerFunc) Write(data []byte) (int, error) {
	w()
	return len(data), nil
}

func TestRun_AppliesOperators(t *testing.T) {
	for _, test := range []struct {
		commandLine      string
		expectedStdout   string
		expectedStderr   string
		expectedExitCode int
	}{
		{"sort", "x\ny\n", "", 0},
		{"sort < file | head -n 1", "a\n", "", 0},
		{"false | true", "", "", 0},
		{"false && echo skipped || echo fallback ; false", "fallback\n", "", 1},
		{"echo message > /dev/stderr", "", "message\n", 0},
		{"missing-program", "", "Failed to create process: missing-program", 127},
		{"missing-program | echo next", "next\n", "Failed to create process", 0},
		{"cat < missing-file", "", "Failed to open input file", 1},
	} {
		t.Run(test.commandLine, func(t *testing.T) {
			f := newFixture(t, strings.Fields(test.commandLine)...)
			f.command.Stdin = strings.NewReader("y\nx\n")
			outcome := f.run(t.Context())
			if outcome.IsKilled || outcome.ExitCode != test.expectedExitCode {
				t.Errorf("outcome = %+v, expected exit code %d", outcome, test.expectedExitCode)
			}
			if f.stdout.String() != test.expectedStdout {
				t.Errorf("stdout = %q, expected %q", &f.stdout, test.expectedStdout)
			}
			if !strings.HasPrefix(f.stderr.String(), test.expectedStderr) {
				t.Errorf("stderr = %q, expected the prefix %q", &f.stderr, test.expectedStderr)
			}
		})
	}
}

func TestRun_WritesRedirectionTarget(t *testing.T) {
	for _, test := range []struct {
		commandLine            string
		expectedContent        string
		expectedPreservedCount int
	}{
		{"echo c > file", "c\n", 0},
		{"echo c >> file", "b\na\nc\n", 0},
		{"sort file > file", "a\nb\n", 0},
		{"false > file", "", 0},
		{"sort missing-file > file", "b\na\n", 1},
		{"missing-program file > file", "b\na\n", 1},
	} {
		t.Run(test.commandLine, func(t *testing.T) {
			f := newFixture(t, strings.Fields(test.commandLine)...)
			outcome := f.run(t.Context())
			content, err := os.ReadFile(filepath.Join(f.command.Directory, "file"))
			if err != nil || string(content) != test.expectedContent {
				t.Errorf("content = %q, %v, expected %q", content, err, test.expectedContent)
			}
			if len(outcome.Preserved) != test.expectedPreservedCount {
				t.Errorf("Preserved = %v, expected %d entries", outcome.Preserved, test.expectedPreservedCount)
			}
		})
	}
}

func TestRun_KillsProcessThatIgnoresSIGTERM(t *testing.T) {
	f := newFixture(t, "sh", "-c", "trap '' TERM; echo ready; sleep 60; echo survived >&2", ";", "cat", "missing-file")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.command.Stdout = writerFunc(cancel)
	if outcome := f.run(ctx); !outcome.IsKilled || f.stderr.Len() > 0 {
		t.Errorf("outcome = %+v, stderr = %q, expected Killed and no stderr", outcome, &f.stderr)
	}
}

func TestRun_AbortsCommandListAfterForwardedSignal(t *testing.T) {
	f := newFixture(t, "sh", "-c", "echo ready; exec sleep 60", ";", "true")
	signals := make(chan syscall.Signal, 1)
	f.command.Signals = signals
	f.command.Stdout = writerFunc(func() { signals <- syscall.SIGTERM })
	const expectedExitCode = process.SignalExitCodeBase + int(syscall.SIGTERM)
	if outcome := f.run(t.Context()); outcome.IsKilled || outcome.ExitCode != expectedExitCode {
		t.Errorf("outcome = %+v, expected exit code %d", outcome, expectedExitCode)
	}
}
