//go:build linux && az

package azforkserver_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"mvdan.cc/sh/v3/shell"

	"github.com/azshelter/azshelter/internal/azforkserver"
)

// assertSameResult compares a new process with a fork, and returns the fork's result.
func (f *fixture) assertSameResult(arguments ...string) commandResult {
	f.t.Helper()
	expected := f.runInNewProcess(arguments...)
	got := f.runInFork(arguments...)
	if diff := cmp.Diff(expected, got); diff != "" {
		f.t.Errorf("az %q (-process +fork):\n%s", arguments, diff)
	}
	return got
}

func TestRealAzForkServer_MatchesNewProcess(t *testing.T) {
	f := newFixture(t)
	corpus, err := os.ReadFile("testdata/corpus.txt")
	requireNoError(t, err)
	codes := map[int]bool{}
	for line := range strings.Lines(string(corpus)) {
		if line == "\n" || strings.HasPrefix(line, "#") {
			continue
		}
		arguments, err := shell.Fields(line, nil)
		requireNoError(t, err)
		codes[f.assertSameResult(arguments...).ExitCode] = true
	}
	f.runInNewProcess() // Only the first run without arguments prints the welcome message.
	codes[f.assertSameResult().ExitCode] = true
	if diff := cmp.Diff(map[int]bool{0: true, 1: true, 2: true, 3: true}, codes); diff != "" {
		t.Errorf("the corpus should produce each of az's exit codes:\n%s", diff)
	}

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", f.serverPID))
	requireNoError(t, err)
	kib, _ := strconv.Atoi(string(regexp.MustCompile(`RssAnon:\s*(\d+)`).FindSubmatch(status)[1]))
	if kib > 192<<10 {
		t.Errorf("the fork server's RssAnon is %d KiB, expected at most 192 MiB", kib)
	}
}

func TestRealAzForkServer_Lifecycle(t *testing.T) {
	f := newFixture(t)
	runStep := func(name string, test func(*testing.T)) {
		t.Run(name, func(inner *testing.T) {
			f.t = inner
			test(inner)
			f.t = t
		})
	}
	const module = "azure.cli.command_modules.role"
	blockingRequest := azforkserver.Request{Arguments: []string{"group", "show", "--name", "@-"}}

	runStep("isolates environment variables between commands", func(t *testing.T) {
		c, err := f.startFork(azforkserver.Request{
			Arguments: []string{"group", "list", "--query", "[0].[name]"},
			Variables: []string{"AZURE_CORE_OUTPUT=tsv"},
		})
		requireNoError(t, err)
		if got := c.wait(); got != (commandResult{Stdout: "rg-production\n"}) {
			t.Errorf("got %+v", got)
		}
		f.assertSameResult("group", "list", "--query", "[0].[name]")
	})
	runStep("reads changed settings", func(t *testing.T) {
		f.runInFork("config", "set", "defaults.group=rg-staging")
		if got := f.runInFork("group", "show", "--query", "name"); got != (commandResult{Stdout: "\"rg-staging\"\n"}) {
			t.Errorf("got %+v", got)
		}
	})
	runStep("reports a signal", func(t *testing.T) {
		c, err := f.startFork(blockingRequest)
		requireNoError(t, err)
		c.sendSignal(syscall.SIGTERM)
		if got := c.wait(); got != (commandResult{ExitCode: 143}) {
			t.Errorf("got %+v", got)
		}
	})
	runStep("kills a command when its client disconnects", func(t *testing.T) {
		c, err := f.startFork(blockingRequest)
		requireNoError(t, err)
		c.lease.Close()
		f.runInFork("version")
		if err := syscall.Kill(c.pid, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("kill(pid, 0) returned %v, expected ESRCH", err)
		}
	})
	runStep("exits when extension.dir changes", func(t *testing.T) {
		f.runInFork("config", "set", "extension.dir="+f.directory+"/extensions")
		c, err := f.startFork(azforkserver.Request{Arguments: []string{"version"}})
		output := <-c.stdout + <-c.stderr
		if !errors.Is(err, azforkserver.ErrNotStarted) || output != "" {
			t.Fatalf("got %v and %q", err, output)
		}
		if _, err := f.client.AcquireLease(t.Context()); err == nil {
			t.Error("the fork server did not exit")
		}
	})
	runStep("imports nothing from the working directory", func(*testing.T) {
		f.writeFile("logging.py", "raise SystemExit(9)")
		f.writeFile("jmespath.py", "raise SystemExit(9)")
		f.startServer()
		f.assertSameResult("account", "show", "--query", "name")
	})
	runStep("caches the modules that a command imported", func(t *testing.T) {
		f.startServer("-X", "importtime")
		first := f.runInFork("ad", "signed-in-user", "show").Stderr
		second := f.runInFork("ad", "signed-in-user", "show").Stderr
		if !strings.Contains(first, module) || strings.Contains(second, module) {
			t.Errorf("the first command imported:\n%s\nand the second:\n%s", first, second)
		}
	})
	runStep("caches no modules above MAX_RESIDENT_KIB", func(t *testing.T) {
		f.source = strings.Replace(f.source, "MAX_RESIDENT_KIB = ", "MAX_RESIDENT_KIB = 1 or ", 1)
		f.startServer("-X", "importtime")
		f.runInFork("ad", "signed-in-user", "show")
		if second := f.runInFork("ad", "signed-in-user", "show").Stderr; !strings.Contains(second, module) {
			t.Errorf("the second command imported only:\n%s", second)
		}
	})
	runStep("exits when idle", func(t *testing.T) {
		f.source = strings.Replace(f.source, "IDLE_TIMEOUT_MILLISECONDS = ", "IDLE_TIMEOUT_MILLISECONDS = 1 or ", 1)
		f.startServer()
		select {
		case <-f.client.Done():
		case <-time.After(testTimeout):
			t.Error("the fork server did not exit")
		}
	})
}
