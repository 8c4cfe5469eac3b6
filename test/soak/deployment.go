//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/rpc"
	"github.com/azshelter/azshelter/test/emulator"
	"github.com/azshelter/azshelter/test/harness"
)

const (
	front = iota
	exec
	cloudShell
)

var serviceNames = []string{"front", "exec", "cloudshell-session"}

// deployment is the three services and the Azure emulator.
type deployment struct {
	directory     string
	azure         *emulator.Azure
	config        harness.ProcessConfig
	servers       []*harness.Process
	httpTransport *http.Transport
	execConn      *grpc.ClientConn

	killCount, abusiveCallCount atomic.Int64
}

// startDeployment starts the emulator and the services. The caller must call stop even if there is an error.
func startDeployment(binary string) (d *deployment, err error) {
	d = &deployment{httpTransport: &http.Transport{MaxIdleConnsPerHost: validCallerCount}}
	d.directory, err = os.MkdirTemp("", "azshelter-soak-")
	if err != nil {
		return d, err
	}
	d.azure, err = emulator.Start(emulator.Options{MaxTerminals: 100})
	if err != nil {
		return d, err
	}
	policy := []byte("profiles: [{name: all, match: {subjects: ['key:*']}, azure: full, " +
		"commands: [sh, cat, sleep, yes], limits: {processes: 32, outputMiB: 8}}]\napiKeys:\n")
	for i := range validCallerCount + abusiveCallerCount {
		policy = fmt.Appendf(policy, "- {name: c%d, sha256: %q, azureUser: %s}\n",
			i, auth.HashToken(formatAPIKey(i)), emulator.UserID)
	}
	err = errors.Join(os.WriteFile(d.directory+"/policy.yaml", policy, 0o600), os.Mkdir(d.directory+"/work", 0o700))
	if err != nil {
		return d, err
	}
	d.config = harness.ProcessConfig{Binary: binary, Directory: d.directory, Env: d.azure.Env()}.WithEnv(
		"AZSHELTER_POLICY=policy.yaml", "AZSHELTER_WORKSPACE=work",
		"AZSHELTER_AUDIT_LOG=audit.log", "AZSHELTER_ADMIN_LISTEN=127.0.0.1:0")
	d.servers, err = d.config.StartSeparateServices()
	if err != nil {
		return d, err
	}
	d.execConn, err = rpc.Dial(d.servers[exec].Address, rpc.TLSOptions{}, rpc.RoundRobin)
	return d, err
}

func formatAPIKey(callerIndex int) string { return fmt.Sprint("key-", callerIndex) }

// killBackends kills and restarts a backend ten times over duration, alternating between exec and cloudshell-session.
func (d *deployment) killBackends(ctx context.Context, duration time.Duration) error {
	for i := range 10 {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(duration / 10):
		}
		serviceIndex := []int{exec, cloudShell}[i%2]
		old := d.servers[serviceIndex]
		d.killCount.Add(1)
		if err := old.Kill(); err != nil {
			return fmt.Errorf("%s exited before it was killed: %s", serviceNames[serviceIndex], old.Log())
		}
		<-old.Done
		time.Sleep(rand.N(3 * time.Second))
		restarted, err := d.config.WithEnv("AZSHELTER_LISTEN="+old.Address).StartServer("serve", serviceNames[serviceIndex])
		if err != nil {
			return err
		}
		d.servers[serviceIndex] = restarted
	}
	return nil
}

func (d *deployment) stop() (err error) {
	for i, server := range d.servers {
		err = errors.Join(err, server.Stop())
		if strings.Contains(server.Log(), "panic") {
			err = errors.Join(err, fmt.Errorf("%s panicked: %s", serviceNames[i], server.Log()))
		}
	}
	if d.azure != nil {
		err = errors.Join(err, d.azure.Close())
	}
	return errors.Join(err, os.RemoveAll(d.directory))
}
