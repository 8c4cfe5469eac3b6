//go:build linux && az

package azforkserver_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/azshelter/azshelter/internal/azforkserver"
	"github.com/azshelter/azshelter/test/emulator"
)

// testTimeout limits every wait. No test passes by reaching it.
const testTimeout = 3 * time.Minute

type commandResult struct {
	Stdout, Stderr string
	ExitCode       int
}

// fixture is an az that is signed in to the emulator, and a fork server for it.
type fixture struct {
	t         *testing.T
	python    string
	source    string
	env       []string
	directory string
	client    *azforkserver.Client
	serverPID int
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	azure, err := emulator.Start(emulator.Options{RealAz: true})
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, azure.Close()) })
	env := append(os.Environ(), azure.Env()...)
	env = append(env, "AZURE_CORE_SURVEY_MESSAGE=false")
	f := &fixture{t: t, source: azforkserver.Source, env: env, directory: t.TempDir()}
	f.writeFile("group.txt", "rg-production")
	f.python = regexp.MustCompile(`Python location '(.*)'`).FindStringSubmatch(f.runInNewProcess("--version").Stdout)[1]
	f.startServer()
	return f
}

func (f *fixture) startServer(options ...string) {
	f.t.Helper()
	client, stdin, err := azforkserver.NewClient()
	requireNoError(f.t, err)
	defer stdin.Close()
	process := exec.CommandContext(f.t.Context(), f.python, append(options, "-c", f.source)...)
	process.Env = f.env
	process.Dir = f.directory
	process.Stdin = stdin
	requireNoError(f.t, process.Start())
	f.t.Cleanup(func() {
		client.Close()
		_ = process.Wait()
	})
	f.client = client
	f.serverPID = process.Process.Pid
}

func (f *fixture) writeFile(name, content string) {
	f.t.Helper()
	path := filepath.Join(f.directory, name)
	requireNoError(f.t, os.MkdirAll(filepath.Dir(path), 0o700))
	requireNoError(f.t, os.WriteFile(path, []byte(content), 0o700))
}

func (f *fixture) runInNewProcess(arguments ...string) commandResult {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), testTimeout)
	defer cancel()
	var stdout, stderr strings.Builder
	az := exec.CommandContext(ctx, "az", arguments...)
	az.Env = f.env
	az.Dir = f.directory
	az.Stdin = strings.NewReader("rg-staging")
	az.Stdout = &stdout
	az.Stderr = &stderr
	requireNoError(f.t, az.Start())
	_ = az.Wait()
	return commandResult{stdout.String(), stderr.String(), az.ProcessState.ExitCode()}
}

func (f *fixture) runInFork(arguments ...string) commandResult {
	f.t.Helper()
	c, err := f.startFork(azforkserver.Request{Arguments: arguments})
	requireNoError(f.t, err)
	_, _ = c.stdin.WriteString("rg-staging")
	c.stdin.Close()
	return c.wait()
}

// command is an az command in a fork, whose stdin is still open.
type command struct {
	t              *testing.T
	lease          *azforkserver.Lease
	pid            int
	stdin          *os.File
	stdout, stderr <-chan string
}

func (f *fixture) startFork(request azforkserver.Request) (*command, error) {
	f.t.Helper()
	lease, err := f.client.AcquireLease(f.t.Context())
	requireNoError(f.t, err)
	f.t.Cleanup(lease.Close)
	c := &command{t: f.t, lease: lease}
	request.Directory = f.directory
	request.Stdin, c.stdin, err = os.Pipe()
	requireNoError(f.t, err)
	f.t.Cleanup(func() { c.stdin.Close() })
	request.Stdout, c.stdout = captureOutput(f.t)
	request.Stderr, c.stderr = captureOutput(f.t)
	defer request.Stdin.Close()
	defer request.Stdout.Close()
	defer request.Stderr.Close()
	c.pid, err = lease.Start(request)
	return c, err
}

func (c *command) wait() commandResult {
	c.t.Helper()
	defer c.lease.Close()
	defer time.AfterFunc(testTimeout, c.lease.Close).Stop()
	code, err := c.lease.Wait()
	requireNoError(c.t, err)
	return commandResult{<-c.stdout, <-c.stderr, code}
}

func (c *command) sendSignal(signal syscall.Signal) { requireNoError(c.t, syscall.Kill(c.pid, signal)) }

// captureOutput returns the write end of a pipe, and a channel that receives the pipe's content at EOF.
func captureOutput(t *testing.T) (*os.File, <-chan string) {
	t.Helper()
	reader, writer, err := os.Pipe()
	requireNoError(t, err)
	requireNoError(t, reader.SetDeadline(time.Now().Add(testTimeout)))
	text := make(chan string, 1)
	go func() {
		defer reader.Close()
		var all strings.Builder
		if _, err := reader.WriteTo(&all); err != nil {
			all.WriteString(err.Error())
		}
		text <- all.String()
	}()
	return writer, text
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
