//go:build linux

package call_test

import (
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/limits"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/services/exec/internal/authorize"
	"github.com/azshelter/azshelter/services/exec/internal/call"
	"github.com/azshelter/azshelter/services/exec/internal/callerstate"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// prepareCall prepares request for a local user who may run cat and sleep in directory.
func prepareCall(t *testing.T, directory string, request authorize.Request) (*call.Call, error) {
	t.Helper()
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	profile := &policy.Profile{Commands: []policy.Command{{Name: "cat"}, {Name: "sleep"}}}
	callers, err := callerstate.NewManager(callerstate.Config{
		Workspace: []string{directory},
		DefaultLimits: authorize.Limits{
			Call:      limits.CallLimits{DefaultTimeout: time.Minute, MaxTimeout: time.Minute},
			Resources: sandbox.Limits{ProcessCount: 100, MemoryBytes: 1 << 30, DiskBytes: 1 << 30},
		},
		MaxLandlockABI: 1,
		Logger:         slog.New(slog.DiscardHandler),
	}, profile)
	requireNoError(t, err)
	t.Cleanup(callers.Close)
	effectivePolicy, err := callers.ResolvePolicy(auth.Local, profile)
	requireNoError(t, err)
	plan, err := authorize.Validate(&request, effectivePolicy, callers.SandboxSupport())
	requireNoError(t, err)
	c := call.New(t.Context(), plan)
	return c, c.Prepare(callers, auth.Local)
}

var discardStreams = call.Streams{Stdout: io.Discard, Stderr: io.Discard}

func TestRun_TransfersFilesInAnEphemeralWorkspace(t *testing.T) {
	c, err := prepareCall(t, t.TempDir(), authorize.Request{
		Args:        strings.Fields("cat < input > output"),
		IsEphemeral: true,
		InputFiles:  []authorize.File{{Path: "input", Content: []byte("content")}},
		OutputFiles: []string{"output", "missing"},
	})
	requireNoError(t, err)
	result, err := c.Run(discardStreams, setting.Environment)
	c.Close()
	requireNoError(t, err)
	if len(result.OutputFiles) != 1 || string(result.OutputFiles[0].Content) != "content" || len(result.Notes) != 1 {
		t.Errorf("got %+v, expected one output file and one note", result)
	}
	if _, err := os.Stat(c.Directory()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s exists after Close: %v", c.Directory(), err)
	}
}

func TestPrepare_WritesNoFileIfAnyPathIsDenied(t *testing.T) {
	directory := t.TempDir()
	c, err := prepareCall(t, directory, authorize.Request{
		Args:       []string{"cat"},
		InputFiles: []authorize.File{{Path: "allowed"}, {Path: "../denied"}},
	})
	t.Cleanup(c.Close)
	entries, _ := os.ReadDir(directory)
	if errcode.GetCode(err) != errcode.PathNotAllowed || len(entries) > 0 {
		t.Errorf("got %v and the files %v, expected PathNotAllowed and no files", err, entries)
	}
}

func TestRun_ReportsTheCancellationCause(t *testing.T) {
	c, err := prepareCall(t, t.TempDir(), authorize.Request{Args: []string{"sleep", "100"}})
	requireNoError(t, err)
	defer c.Close()
	c.Cancel(sandbox.LimitError{Limit: sandbox.LimitMemory})
	result, err := c.Run(discardStreams, setting.Profile)
	requireNoError(t, err)
	if result.ExceededLimit != sandbox.LimitMemory || !strings.Contains(result.Notes[0], "your profile's limits.memoryMiB") {
		t.Errorf("got %+v, expected the memory limit with its profile key", result)
	}
}
