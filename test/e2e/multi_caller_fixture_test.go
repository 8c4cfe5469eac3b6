//go:build linux

package e2e

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/pki"
	"github.com/azshelter/azshelter/internal/rpc"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/test/harness"
	"github.com/azshelter/azshelter/test/issuer"
)

// multiCallerFixture runs the three services as separate processes, with a policy and TLS on every connection.
// The API keys "key-a" and "key-b" authenticate as key:a and key:b.
type multiCallerFixture struct {
	*localFixture
	issuer                  *issuer.Issuer
	front, exec, cloudShell *harness.Process
	caFile                  string
	// extraIssuers is YAML that setProfiles prepends to the issuers list.
	extraIssuers  string
	revisionCount int
}

func newMultiCallerFixture(f *localFixture) *multiCallerFixture {
	services := &multiCallerFixture{localFixture: f, issuer: issuer.Start(), caFile: f.outsideDir + "/tls.crt"}
	f.Cleanup(services.issuer.Close)
	services.renewCertificate()
	f.setEnv("AZSHELTER_POLICY="+f.outsideDir+"/policy.yaml", "AZSHELTER_AZURE=",
		"AZSHELTER_TLS_CERT="+services.caFile, "AZSHELTER_TLS_KEY="+f.outsideDir+"/tls.key",
		"AZSHELTER_TLS_CA="+services.caFile)
	f.requireNoError(os.Symlink("..data/policy.yaml", f.outsideDir+"/policy.yaml"))
	return services
}

func (f *multiCallerFixture) startWithProfiles(profiles string) *multiCallerFixture {
	f.setProfiles(profiles)
	f.front, f.exec, f.cloudShell = f.startServices()
	return f
}

// setProfiles replaces the policy by swapping the ..data symlink, as the kubelet does for a ConfigMap volume.
func (f *multiCallerFixture) setProfiles(profiles string) {
	f.revisionCount++
	revision := fmt.Sprint("..", f.revisionCount)
	f.writeFile(f.outsideDir+"/"+revision+"/policy.yaml", fmt.Sprintf(
		"issuers: [%s{name: idp, url: %q, audience: %s, scopes: [commands]}]\n"+
			"apiKeys: [{name: a, sha256: %s}, {name: b, sha256: %s}]\nprofiles:%s",
		f.extraIssuers, f.issuer.URL, issuer.Audience, auth.HashToken("key-a"), auth.HashToken("key-b"), profiles))
	f.requireNoError(os.Symlink(revision, f.outsideDir+"/..next"))
	f.requireNoError(os.Rename(f.outsideDir+"/..next", f.outsideDir+"/..data"))
}

// renewCertificate writes a new key and a self-signed certificate, which is also the CA bundle.
func (f *multiCallerFixture) renewCertificate() {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		DNSNames:              []string{"localhost"},
		NotAfter:              time.Now().Add(time.Hour),
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	encodePEM := func(blockType string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der}))
	}
	f.writeFile(f.outsideDir+"/tls.key", encodePEM("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))))
	certificate := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	f.writeFile(f.caFile, encodePEM("CERTIFICATE", certificate))
}

func (f *multiCallerFixture) newTransport() *http.Transport {
	transport := &http.Transport{TLSClientConfig: must(pki.LoadClientTLSConfig(f.caFile))}
	f.Cleanup(transport.CloseIdleConnections)
	return transport
}

// caller sends one bearer token to the front over MCP and to exec over gRPC.
type caller struct {
	mcpClient
	execv1.ExecServiceClient
	ctx context.Context
}

func (f *multiCallerFixture) newCaller(token string, headers ...string) caller {
	header := http.Header{"Authorization": {"Bearer " + token}}
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		header.Add(name, value)
	}
	connectTimeout := rpc.ConnectTimeout{Duration: harness.Timeout}
	conn := must(rpc.Dial(f.exec.Address, rpc.TLSOptions{CAFile: f.caFile}, rpc.RoundRobin, connectTimeout))
	f.Cleanup(func() { conn.Close() })
	return caller{
		mcpClient{&harness.StdioClient{Client: harness.NewHTTPClientWithTransport(f.front.Address, f.newTransport(), header)}},
		execv1.NewExecServiceClient(conn),
		metadata.AppendToOutgoingContext(newTimeoutContext(f.T), "authorization", "Bearer "+token),
	}
}

func (c caller) runOverGRPC(command ...string) (*execv1.RunResponse, error) {
	return c.Run(c.ctx, &execv1.RunRequest{Command: command})
}

// waitForAuditRecord returns the first audit record in server's log for which matches returns true.
func (f *localFixture) waitForAuditRecord(
	server *harness.Process,
	matches func(audit.Record) bool,
) (record audit.Record) {
	f.Helper()
	waitUntil(f.T, "a matching audit record is logged", func() bool {
		for line := range strings.Lines(server.Log()) {
			record = audit.Record{}
			if json.Unmarshal([]byte(line), &record) == nil && matches(record) {
				return true
			}
		}
		return false
	})
	return record
}
