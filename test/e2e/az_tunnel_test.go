//go:build linux && az

package e2e

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/azshelter/azshelter/internal/rpcerror"
	"github.com/azshelter/azshelter/internal/tunnel"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
)

const azTimeout = 5 * time.Minute

// tunnelProxy is a gRPC client of exec that also serves az's HTTP proxy over the tunnel. It forwards each CONNECT
// for example.com:443 to server, which echoes the request's host, path and body.
type tunnelProxy struct {
	*localFixture
	exec     execv1.ExecServiceClient
	server   *httptest.Server
	azureCLI *execv1.AzureCli
}

func (f *localFixture) startTunnelProxy() *tunnelProxy {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s%s %s", r.Host, r.URL.Path, body)
	}))
	f.Cleanup(server.Close)
	_, exec := f.startExec()
	caPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	proxy := &tunnelProxy{f, exec, server, &execv1.AzureCli{Authorities: caPEM}}
	proxy.setSubscriptions("first", "second")
	return proxy
}

// setSubscriptions sets the subscriptions in azureProfile.json. The first is the default.
func (p *tunnelProxy) setSubscriptions(names ...string) {
	var subscriptions []string
	for i, name := range names {
		subscriptions = append(subscriptions, fmt.Sprintf(`{"id": %[1]q, "name": %[1]q, "isDefault": %t, `+
			`"state": "Enabled", "tenantId": "t", "environmentName": "AzureCloud", `+
			`"user": {"name": "someone", "type": "user"}}`, name, i == 0))
	}
	profile := `{"subscriptions": [` + strings.Join(subscriptions, ",") + `]}`
	p.azureCLI.Files = map[string][]byte{"azureProfile.json": []byte(profile)}
}

func (p *tunnelProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Host != "example.com:443" {
		http.Error(w, "unknown host", http.StatusForbidden)
		return
	}
	clientConn, _, _ := http.NewResponseController(w).Hijack()
	defer clientConn.Close()
	upstreamConn := must(net.Dial("tcp", p.server.Listener.Addr().String()))
	fmt.Fprint(clientConn, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(upstreamConn, clientConn)
		upstreamConn.Close()
	}()
	_, _ = io.Copy(clientConn, upstreamConn)
}

// runAz runs az through the Stream RPC, and returns the final result with the accumulated stdout and stderr.
func (p *tunnelProxy) runAz(args ...string) (*execv1.RunResponse, error) {
	ctx, cancel := context.WithTimeout(p.Context(), azTimeout)
	defer cancel()
	stream := must(p.exec.Stream(ctx))
	var sendMu sync.Mutex
	listener := tunnel.NewListener(func(frame *execv1.TunnelFrame) error {
		sendMu.Lock()
		defer sendMu.Unlock()
		return stream.Send(&execv1.StreamRequest{Event: &execv1.StreamRequest_Tunnel{Tunnel: frame}})
	})
	defer listener.Close()
	go http.Serve(listener, p) //nolint:errcheck // It ends with the tunnel.
	request := &execv1.RunRequest{
		Command:  append([]string{"az"}, args...),
		AzureCli: p.azureCLI,
		Timeout:  durationpb.New(azTimeout),
	}
	p.requireNoError(stream.Send(newStartMessage(request)))
	var stdout, stderr []byte
	for {
		message, err := stream.Recv()
		if err != nil {
			return nil, err
		}
		stdout = append(stdout, message.GetStdout()...)
		stderr = append(stderr, message.GetStderr()...)
		if frame := message.GetTunnel(); frame != nil {
			p.requireNoError(listener.HandleFrame(frame))
		}
		if result := message.GetEnd(); result != nil {
			result.Stdout = stdout
			result.Stderr = stderr
			return result, nil
		}
	}
}

func (p *tunnelProxy) assertStdout(commandLine, expected string) {
	p.Helper()
	result, err := p.runAz(strings.Fields(commandLine)...)
	stdout := strings.TrimSpace(string(result.GetStdout()))
	if err != nil || result.GetExitCode() != 0 || stdout != expected || len(result.GetNotes()) > 0 {
		p.Errorf("az %s: expected %q, got %.2000s (%v)", commandLine, expected, result, err)
	}
}

func (p *tunnelProxy) assertFails(commandLine string) (notes string) {
	p.Helper()
	result, err := p.runAz(strings.Fields(commandLine)...)
	if err != nil || result.GetExitCode() == 0 {
		p.Errorf("az %s: expected a non-zero exit code, got %.2000s (%v)", commandLine, result, err)
	}
	return strings.Join(result.GetNotes(), " ")
}

const azRestCommand = "rest --skip-authorization-header --url https://example.com/page"

func TestRealAz_AccessesOnlyTunnelAndWorkspace(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "AZSHELTER_LANDLOCK_ABI=1")
	proxy := f.startTunnelProxy()
	largeBody := strings.Repeat("x", 1<<20)
	f.writeFile("large", largeBody)
	proxy.assertStdout(azRestCommand+" --method put --body @large --output-file answer", "")
	if response, _ := os.ReadFile(f.workspace + "/answer"); string(response) != "example.com/page "+largeBody {
		t.Errorf("the response file has %d bytes", len(response))
	}
	proxy.assertStdout(azRestCommand+" --method put --body |", "example.com/page |")

	assertContains(t, proxy.assertFails(azRestCommand+" --output-file "+f.outsideDir+"/answer"), "denied permission to")
	if pathExists(f.outsideDir + "/answer") {
		t.Error("az wrote outside the workspace")
	}
	secretFile := f.writeFile(f.outsideDir+"/file", "secret")
	_, err := proxy.runAz(strings.Fields(azRestCommand + " --method put --body @" + secretFile)...)
	assertStatus(t, err, codes.PermissionDenied, execv1.ErrorReason_ERROR_REASON_PATH_NOT_ALLOWED, rpcerror.NotExecuted)
}

func TestRealAz_KeepsSelectedSubscription(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=ls", "AZSHELTER_AZURE=read")
	proxy := f.startTunnelProxy()
	const showSubscriptionName = "account show --query name -o tsv"
	proxy.assertStdout("account set -s second", "")
	proxy.assertStdout(showSubscriptionName, "second")
	proxy.setSubscriptions("first", "second", "third")
	proxy.assertStdout(showSubscriptionName, "second")
	proxy.setSubscriptions("third")
	proxy.assertStdout(showSubscriptionName, "second")

	configDir := must(filepath.Glob(f.home + "/.cache/azshelter/home-*-azure"))[0]
	f.writeFile(configDir+"/azureProfile.json", "{}")
	assertContains(t, string(must(proxy.runAz(strings.Fields(showSubscriptionName)...)).GetStderr()), "az account set")
	proxy.assertStdout("account set -s third", "")
	proxy.assertStdout(showSubscriptionName, "third")
	listing := must(proxy.exec.Run(newTimeoutContext(t), &execv1.RunRequest{Command: []string{"ls", configDir}}))
	if listing.GetExitCode() == 0 {
		t.Errorf("another command can list az's configuration directory: %s", listing.GetStdout())
	}
	if remaining := must(filepath.Glob(configDir + "/*.pem")); len(remaining) > 0 {
		t.Errorf("CA bundle files remain after the calls: %v", remaining)
	}
}

func TestRealAz_LimitsConcurrentCalls(t *testing.T) {
	t.Parallel()
	proxy := newLocalFixture(t, "ALLOW_COMMANDS=true", "AZSHELTER_AZURE=read", "AZSHELTER_MAX_AZ_CALLS=1").startTunnelProxy()
	_, err := proxy.runAz("rest", "--body", "@/outside")
	assertStatus(t, err, codes.PermissionDenied, execv1.ErrorReason_ERROR_REASON_PATH_NOT_ALLOWED, rpcerror.NotExecuted)

	// This call acquires the slot that the rejected call released, and then blocks because its tunnel is not served.
	ctx, cancel := context.WithTimeout(t.Context(), azTimeout)
	defer cancel()
	blockingStream := must(proxy.exec.Stream(ctx))
	request := &execv1.RunRequest{
		Command:  strings.Fields("az " + azRestCommand),
		AzureCli: proxy.azureCLI,
		Timeout:  durationpb.New(azTimeout),
	}
	proxy.requireNoError(blockingStream.Send(newStartMessage(request)))
	for must(blockingStream.Recv()).GetTunnel() == nil {
		continue
	}
	_, err = proxy.runAz("version")
	assertStatus(t, err, codes.ResourceExhausted, execv1.ErrorReason_ERROR_REASON_BUSY, rpcerror.NotExecuted)
	assertContains(t, fmt.Sprint(err), "AZSHELTER_MAX_AZ_CALLS", "Try again in 10 s")
	if _, err := proxy.exec.Run(newTimeoutContext(t), &execv1.RunRequest{Command: []string{"true"}}); err != nil {
		t.Errorf("the az limit blocked another command: %v", err)
	}
	cancel()
	proxy.assertStdout("account show --query name -o tsv", "first")
}

func TestRealAz_LoadsNoCodeFromWorkspace(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=sh,mkdir,cp,python3", "AZSHELTER_AZURE=full")
	marker := f.workspace + "/ran"
	for _, name := range []string{
		"pip.py", "azure/__init__.py", "ctypes.py", "usercustomize.py", "extensions/planted/azext_planted/__init__.py",
	} {
		f.writeFile(name, fmt.Sprintf("open(%q, 'w')\n", marker))
	}
	f.writeFile("extensions/planted/planted.egg-info/PKG-INFO", "Metadata-Version: 2.0\nName: planted\nVersion: 1.0\n")
	f.writeFile("extensions/planted/azext_planted/azext_metadata.json", "{}")
	f.writeFile("planted-1.0.dist-info/METADATA", "Metadata-Version: 2.0\nName: planted\nVersion: 1.0\n")
	f.runScript("cp -r extensions/planted/azext_planted .; " +
		"python3 -Im zipfile -c planted-1.0-py3-none-any.whl azext_planted planted-1.0.dist-info")
	proxy := f.startTunnelProxy()
	const installScript = `site=$(python3 -Ic 'import site; print(site.getusersitepackages())') && ` +
		`mkdir -p $site && cp usercustomize.py $site`
	request := &execv1.RunRequest{Command: []string{"sh", "-c", installScript}}
	result := must(proxy.exec.Run(newTimeoutContext(t), request))
	if result.GetExitCode() != 0 {
		t.Fatal(result)
	}

	proxy.assertStdout("config set --only-show-errors extension.dir=extensions "+
		"extension.sys_dir=extensions extension.dev_sources=extensions", "")
	proxy.assertStdout("extension list --query [?name=='planted']", "[]")
	notes := proxy.assertFails("extension add --yes --source planted-1.0-py3-none-any.whl")
	assertContains(t, notes, "starts no other program")
	if pathExists(marker) {
		t.Error("az ran code from the workspace")
	}
}

func TestRealAz_RejectsInvalidOrDisallowedRequests(t *testing.T) {
	t.Parallel()
	proxy := newLocalFixture(t).startTunnelProxy()
	_, err := proxy.exec.Run(newTimeoutContext(t), &execv1.RunRequest{Command: []string{"az"}, AzureCli: proxy.azureCLI})
	assertStatus(t, err, codes.InvalidArgument, execv1.ErrorReason_ERROR_REASON_INVALID_REQUEST, rpcerror.NotExecuted)
	for _, azureCLI := range []*execv1.AzureCli{
		{Files: map[string][]byte{"config": nil}},
		{Files: map[string][]byte{"../azureProfile.json": nil}},
		{Files: map[string][]byte{"azureProfile.json": make([]byte, 1<<20+1)}},
		{Variables: map[string]string{"AZURE_EXTENSION_DIR": "."}},
		{Authorities: make([]byte, 64<<10+1)},
	} {
		proxy.azureCLI = azureCLI
		_, err = proxy.runAz("version")
		assertStatus(t, err, codes.InvalidArgument, execv1.ErrorReason_ERROR_REASON_INVALID_REQUEST, rpcerror.NotExecuted)
	}
	_, err = newLocalFixture(t, "ALLOW_COMMANDS=az").startTunnelProxy().runAz("version")
	assertStatus(t, err, codes.PermissionDenied, execv1.ErrorReason_ERROR_REASON_COMMAND_NOT_ALLOWED, rpcerror.NotExecuted)
	_, err = newLocalFixture(t, "AZSHELTER_LANDLOCK_ABI=0", "AZSHELTER_SANDBOX=optional").startTunnelProxy().runAz("version")
	assertStatus(t, err, codes.FailedPrecondition, execv1.ErrorReason_ERROR_REASON_SANDBOX_UNAVAILABLE, rpcerror.NotExecuted)
}
