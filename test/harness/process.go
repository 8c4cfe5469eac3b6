//go:build linux

// Package harness starts the azshelter binary and provides MCP clients for it.
// The tests, the benchmarks and the demo use it.
package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Timeout is the maximum duration of every wait. It is long enough for an emulated CPU.
const Timeout = 2 * time.Minute

// ProcessConfig configures an azshelter process.
type ProcessConfig struct {
	Binary    string
	Directory string
	// Env is appended to the minimal environment that Command sets. Only PATH is inherited.
	Env []string
	// User is the credential of the process, or nil for the current user.
	User *syscall.Credential
}

// WithEnv returns a copy of the configuration with env appended to Env.
func (c ProcessConfig) WithEnv(env ...string) ProcessConfig {
	c.Env = slices.Concat(c.Env, env)
	return c
}

// Command returns a command that has not been started.
func (c ProcessConfig) Command(args ...string) *exec.Cmd {
	command := exec.Command(c.Binary, args...)
	command.Dir = c.Directory
	command.SysProcAttr = &syscall.SysProcAttr{Credential: c.User}
	command.WaitDelay = time.Second
	command.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "GORACE=atexit_sleep_ms=0",
		// Unless Env configures the emulator, Azure authentication fails without any network request.
		"AZURE_TOKEN_CREDENTIALS=EnvironmentCredential",
	}, c.Env...)
	return command
}

// Process is a running server.
type Process struct {
	*os.Process
	// Address is the listen address that the server logged.
	Address string
	// Done is closed when the process has exited.
	Done chan struct{}
	err  error

	mu  sync.Mutex // guards log
	log bytes.Buffer
}

func startProcess(command *exec.Cmd) (*Process, error) {
	p := &Process{Done: make(chan struct{})}
	command.Stderr = p
	if err := command.Start(); err != nil {
		return nil, err
	}
	p.Process = command.Process
	go func() {
		p.err = command.Wait()
		close(p.Done)
	}()
	return p, nil
}

var listenAddressPattern = regexp.MustCompile(`msg=listening address=(\S+)\n`)

// StartServer starts a server on a free port, unless Env sets AZSHELTER_LISTEN,
// and waits until the server logs its address.
func (c ProcessConfig) StartServer(args ...string) (*Process, error) {
	c.Env = append([]string{"AZSHELTER_LISTEN=localhost:0"}, c.Env...)
	p, err := startProcess(c.Command(args...))
	if err != nil {
		return nil, err
	}
	deadline := time.After(Timeout)
	for {
		if match := listenAddressPattern.FindStringSubmatch(p.Log()); match != nil {
			p.Address = match[1]
			return p, nil
		}
		select {
		case <-time.After(2 * time.Millisecond):
		case <-p.Done:
			return nil, fmt.Errorf("the server exited before listening: %s", p.Log())
		case <-deadline:
			return nil, errors.Join(errors.New("timed out waiting for the server to listen"), p.Stop())
		}
	}
}

// StartSeparateServices starts the front, exec and cloudshell-session, and returns them in that order.
// On error it returns the servers that did start, which the caller must stop.
func (c ProcessConfig) StartSeparateServices() (servers []*Process, err error) {
	for _, service := range []string{"exec", "cloudshell-session", "front"} {
		server, err := c.StartServer("serve", service)
		if err != nil {
			return servers, err
		}
		servers = slices.Insert(servers, 0, server)
		envName := "AZSHELTER_" + strings.ToUpper(strings.TrimSuffix(service, "-session")) + "_ADDRESS"
		c = c.WithEnv(envName + "=" + server.Address)
	}
	return []*Process{servers[0], servers[2], servers[1]}, nil
}

// Write appends data to the log. The server's stderr is copied to it.
func (p *Process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(data)
}

// Log returns what the server has written to stderr.
func (p *Process) Log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// Stop sends SIGTERM, and returns an error unless the server exits with code 0.
// It sends SIGKILL after Timeout.
func (p *Process) Stop() error {
	_ = p.Signal(syscall.SIGTERM)
	killTimer := time.AfterFunc(Timeout, func() { _ = p.Kill() })
	defer killTimer.Stop()
	<-p.Done
	if p.err != nil {
		return fmt.Errorf("%w, after logging:\n%s", p.err, p.Log())
	}
	return nil
}

// ReadProcStatus returns a number from /proc/PID/status, such as VmHWM in KiB.
func (p *Process) ReadProcStatus(name string) (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid))
	match := regexp.MustCompile(name + `:\s*(\d+)`).FindSubmatch(status)
	if match == nil {
		return 0, errors.Join(fmt.Errorf("/proc/PID/status has no field %s", name), err)
	}
	return strconv.Atoi(string(match[1]))
}
