//go:build linux && corpus

package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/azshelter/azshelter/test/harness"
)

// setProfileCommands writes a policy for the local user. format and args produce the entries of its commands list.
func (f *localFixture) setProfileCommands(format string, args ...any) *localFixture {
	policy := "profiles:\n- name: own\n  match: {subjects: ['local']}\n  commands: [" + fmt.Sprintf(format, args...) + "]\n"
	return f.setEnv("AZSHELTER_POLICY=" + f.writeFile(f.outsideDir+"/policy.yaml", policy))
}

// startHTTPServer serves handler, and returns the address and a counter of the requests received.
func (f *localFixture) startHTTPServer(
	start func(http.Handler) *httptest.Server,
	handler http.Handler,
) (string, *atomic.Int32) {
	requestCount := new(atomic.Int32)
	server := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requestCount.Add(1)
		handler.ServeHTTP(w, r)
	}))
	f.Cleanup(server.Close)
	if server.TLS != nil {
		caPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
		f.setEnv("SSL_CERT_FILE=" + f.writeFile(f.outsideDir+"/authority.pem", string(caPEM)))
	}
	return server.Listener.Addr().String(), requestCount
}

var echoHandler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s %d", r.URL.Path, len(body))
})

func TestCorpusOfHosts_CurlReachesOnlyListedHosts(t *testing.T) {
	forEachLandlockABI(t, func(f *localFixture) {
		httpsAddress, _ := f.startHTTPServer(httptest.NewTLSServer, echoHandler)
		httpAddress, _ := f.startHTTPServer(httptest.NewServer, echoHandler)
		unlistedAddress, unlistedRequestCount := f.startHTTPServer(httptest.NewServer, echoHandler)
		httpAddress = strings.Replace(httpAddress, "127.0.0.1", "localhost", 1)
		f.writeFile("large", strings.Repeat("x", 3<<20))
		f.setProfileCommands("env, {name: curl, hosts: [%q, %q]}, {name: sh, hosts: [%q]}",
			httpsAddress, httpAddress, httpsAddress)
		client := f.startStdio()
		runCurl := func(arguments string) harness.Result { return client.runLine(f.T, "curl -fsS "+arguments) }

		assertOutput(f.T, runCurl("--data-binary @large https://"+httpsAddress+"/a"), "/a 3145728", 0)
		assertOutput(f.T, runCurl("--data-binary @large http://"+httpAddress+"/b"), "/b 3145728", 0)
		result := runCurl("https://" + httpsAddress + "/c https://" + httpsAddress + "/d")
		if result.Notes != "" || result.Stdout != "/c 0/d 0" {
			f.Errorf("expected two successful requests and no notes, got:\n%s", result.Text())
		}

		assertContains(f.T, runCurl("http://"+unlistedAddress).Notes, `denied permission to connect to "`+unlistedAddress+`"`)
		assertContains(f.T, runCurl("https://"+unlistedAddress).Notes, `denied permission to connect to "`+unlistedAddress+`"`)
		assertContains(f.T, runCurl("--noproxy * https://"+httpsAddress).Notes, "denied a direct connection to "+httpsAddress)
		result = runCurl("--proxy " + unlistedAddress + " http://" + httpAddress)
		assertContains(f.T, result.Notes, "denied a direct connection to "+unlistedAddress)
		// The hosts list applies per pipeline stage, not per program or per call.
		result = runCurl("https://" + httpsAddress + " | env curl -fsS --proxy 127.0.0.77:3128 https://" + httpsAddress)
		assertContains(f.T, result.Notes, "has no network")
		result = client.runCommand(f.T, "curl", "-fsS", "http://"+httpAddress,
			"&&", "sh", "-c", "curl -fsS http://"+httpAddress)
		assertContains(f.T, result.Notes, `denied permission to connect to "`+httpAddress+`"`)
		if unlistedRequestCount.Load() > 0 {
			f.Error("the unlisted server was reached")
		}
	})
}

func TestCorpusOfHosts_GitClonesOnlyFromListedHosts(t *testing.T) {
	forEachLandlockABI(t, func(f *localFixture) {
		f.runScript("cd ../outside; git init -q -b main origin; cd origin; echo content >file; git add .; " +
			"git -c user.name=u -c user.email=u@example.com commit -qm first")
		backend := &cgi.Handler{Path: must(exec.LookPath("git")), Args: []string{"http-backend"}, Env: []string{
			"GIT_PROJECT_ROOT=" + f.outsideDir,
			"GIT_HTTP_EXPORT_ALL=1",
			"GIT_CONFIG_GLOBAL=" + f.writeFile(f.outsideDir+"/gitconfig", "[safe]\ndirectory = *\n"),
		}}
		listedAddress, _ := f.startHTTPServer(httptest.NewTLSServer, backend)
		unlistedAddress, _ := f.startHTTPServer(httptest.NewTLSServer, backend)
		client := f.setProfileCommands("cat, {name: git, allow: [[clone]], hosts: [%q]}", listedAddress).startStdio()
		result := client.runLine(f.T, "git clone -q https://"+listedAddress+"/origin && cat origin/file")
		assertOutput(f.T, result, "content\n", 0)
		result = client.runLine(f.T, "git clone -q https://"+unlistedAddress+"/origin other")
		assertContains(f.T, result.Notes, `denied permission to connect to "`+unlistedAddress+`"`)
	})
}

func TestCorpusOfHosts_UsesUpstreamProxyWithoutExposingIt(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t)
	// Go's resolver rejects a name with a leading hyphen without sending a DNS query.
	const host = "-files.example"
	echoURI := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.RequestURI)
	})
	upstream, _ := f.startHTTPServer(httptest.NewServer, echoURI)
	f.setEnv("GODEBUG=netdns=go", "HTTP_PROXY=http://user:secret@"+upstream)
	f.setProfileCommands("{name: curl, hosts: ['%s:80']}, {name: env, hosts: ['%s:80']}", host, host)
	client := f.startStdio()
	assertOutput(t, client.runCommand(t, "curl", "-fsS", "http://"+host+"/page"), "http://"+host+"/page", 0)
	environment := client.runCommand(t, "env").Stdout
	if strings.Contains(environment, upstream) || !strings.Contains(environment, "HTTP_PROXY") {
		t.Errorf("expected HTTP_PROXY to name the sandbox's proxy, not the upstream proxy:\n%s", environment)
	}
}
