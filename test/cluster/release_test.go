//go:build cluster && linux

package cluster

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/test/emulator"
	"github.com/azshelter/azshelter/test/harness"
)

// release is the chart installed with testdata/values.yaml, in the same namespace as the test pod.
type release struct {
	namespace
	// testpod is the forwarded port of the test pod, which also proxies client's connections to the front's Service.
	testpod *url.URL
	client  *harness.Client
	// reader authenticates as a caller with read-only Azure access.
	reader *harness.Client
}

func newRelease(t *testing.T) release {
	r := release{namespace: newNamespace(t)}
	r.startTestPod()
	var discovery struct{ Issuer string }
	discoveryJSON := r.runKubectl("get", "--raw=/.well-known/openid-configuration")
	if err := json.Unmarshal([]byte(discoveryJSON), &discovery); err != nil {
		t.Fatal(err)
	}
	key := auth.NewKey()
	readerKey := auth.NewKey()
	r.variables["ISSUER"] = discovery.Issuer
	r.variables["JWKS"] = strings.TrimSpace(r.runKubectl("get", "--raw=/openid/v1/jwks"))
	r.variables["KEY_HASH"] = auth.HashToken(key)
	r.variables["READER_HASH"] = auth.HashToken(readerKey)
	r.variables["AZURE_USER"] = emulator.UserID
	r.runKubectl("create", "secret", "generic", "key", "--from-literal=token="+key)
	r.runKubectl("create", "configmap", "emulator", "--from-literal=ca.crt="+r.getFromTestPod("/ca"))
	r.deployChart("install")

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(r.getField("configmap/azshelter-ca", `{.data.ca\.crt}`)))
	transport := &http.Transport{
		Proxy:               http.ProxyURL(r.testpod),
		TLSClientConfig:     &tls.Config{RootCAs: roots},
		MaxIdleConnsPerHost: 16,
	}
	newClient := func(key string) *harness.Client {
		return harness.NewHTTPClientWithTransport("https://azshelter-front."+r.name+".svc:8443/mcp", transport, http.Header{
			"Authorization": {"Bearer " + key}, "Azure-Token": {r.getFromTestPod("/token")},
		})
	}
	r.client = newClient(key)
	r.reader = newClient(readerKey)
	// A Service starts routing shortly after its pods become ready.
	r.waitUntil("the front responds", func() error {
		return r.client.Request(t.Context(), "tools/list", harness.Args{}, nil)
	})
	return r
}

func (r *release) startTestPod() {
	r.applyManifests(r.expandTestdata("testpod.yaml"))
	r.runKubectl("wait", "pod/testpod", "--for=jsonpath={.status.phase}=Running", timeoutFlag)
	r.copyProgram("testpod", "testpod", "build")
	r.runKubectl("wait", "pod/testpod", "--for=condition=Ready", timeoutFlag)

	forward := exec.CommandContext(r.Context(),
		"kubectl", "--namespace="+r.name, "port-forward", "--address=127.0.0.1", "testpod", ":9000")
	forward.Stderr = os.Stderr
	output := bufio.NewReader(must(forward.StdoutPipe()))
	if err := forward.Start(); err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = forward.Wait() })
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(must(output.ReadString('\n')))
	r.testpod = &url.URL{Scheme: "http", Host: address}
	go io.Copy(io.Discard, output) //nolint:errcheck // kubectl prints a line per connection, and blocks on a full pipe.
}

func (r release) getFromTestPod(path string) string {
	response := must((&http.Client{Timeout: commandTimeout}).Get(r.testpod.String() + path))
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

func (r release) deployChart(subcommand string, values ...string) {
	r.Helper()
	args := r.buildHelmArgs(subcommand, append(values, "--values=-", timeoutFlag)...)
	r.runProgram(strings.NewReader(r.expandTestdata("values.yaml")), helmPrograms[0], args...)
	r.waitForRollout()
}

func (r release) runSubtest(name string, test func(release)) {
	r.Run(name, func(t *testing.T) {
		r.T = t
		test(r)
	})
}

func (r release) callTool(tool string, args harness.Args) harness.Result {
	r.Helper()
	result, err := r.client.Call(r.Context(), tool, args)
	if err != nil || result.IsError {
		r.Fatalf("%s %v: %v\n%s", tool, args, err, result.Text())
	}
	return result
}

func buildScriptArgs(text string) harness.Args {
	return harness.Args{"command": []string{"sh", "-c", text}}
}

// The subtests share one release and depend on their order.
func TestRelease_ServesCallsAcrossRollouts(t *testing.T) {
	r := newRelease(t)
	r.runSubtest("idle pod memory", testIdlePodMemory)
	r.runSubtest("all tools", testAllTools)
	r.runSubtest("az in the sandbox", testAzInSandbox)
	r.runSubtest("trace propagation", testTracePropagation)
	r.runSubtest("exec NetworkPolicy", testExecNetworkPolicy)
	r.runSubtest("job after pod deletion", testJobAfterPodDeletion)
	r.runSubtest("upgrade under load", testUpgradeUnderLoad)
	r.runSubtest("confinement in the exec pod", testExecPodConfinement)
	r.runSubtest("exec scaling under load", testExecScalingUnderLoad)
	r.runSubtest("ephemeral workspaces", testEphemeralWorkspaces)
}
