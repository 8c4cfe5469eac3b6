package certjob

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const day = 24 * time.Hour

var allPaths = []string{"/configmaps/ca", "/secrets/ca", "/secrets/exec", "/secrets/front"}

// fixture is a fake API server and a Spec. test/cluster uses a real API server.
type fixture struct {
	t      *testing.T
	client *Client
	spec   Spec
	now    time.Time

	mu           sync.Mutex // guards the fields below
	objects      map[string][]byte
	changedPaths []string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, now: time.Now(), objects: map[string][]byte{}}
	f.spec = Spec{CASecretName: "ca", Servers: map[string][]string{"exec": {"exec", "exec.ns.svc"}, "front": {"front"}}}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.client = &Client{namespaceURL: server.URL, httpClient: server.Client(), log: slog.New(slog.DiscardHandler)}
	f.assertRenewChanges(allPaths...)
	return f
}

func (f *fixture) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	if r.Method == http.MethodPatch && !bytes.Equal(body, f.objects[r.URL.Path]) {
		f.objects[r.URL.Path] = body
		f.changedPaths = append(f.changedPaths, r.URL.Path)
	}
	if f.objects[r.URL.Path] == nil {
		w.WriteHeader(http.StatusNotFound)
	}
	_, _ = w.Write(f.objects[r.URL.Path])
}

// assertRenewChanges calls Renew, and checks that it changes exactly the objects at expectedPaths.
func (f *fixture) assertRenewChanges(expectedPaths ...string) {
	f.t.Helper()
	f.changedPaths = nil
	if err := f.spec.Renew(f.t.Context(), f.client, f.now); err != nil {
		f.t.Fatal(err)
	}
	slices.Sort(f.changedPaths)
	if !slices.Equal(f.changedPaths, expectedPaths) {
		f.t.Errorf("Renew changed %v, expected %v", f.changedPaths, expectedPaths)
	}
}

func readData[Data any](f *fixture, path string) Data {
	var stored dataObject[Data]
	if err := json.Unmarshal(f.objects[path], &stored); err != nil {
		f.t.Fatal(err)
	}
	return stored.Data
}

func (f *fixture) readPublishedCA() string {
	return readData[map[string]string](f, "/configmaps/ca")["ca.crt"]
}

func (f *fixture) verifyCertificate(secretName, host, caBundle string) error {
	server, err := readData[secretData](f, "/secrets/"+secretName).getKeyPair().Parse()
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(caBundle))
	_, err = server.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: f.now})
	return err
}

func (f *fixture) assertValid(secretName, host, caBundle string) {
	f.t.Helper()
	if err := f.verifyCertificate(secretName, host, caBundle); err != nil {
		f.t.Error(err)
	}
}

func TestRenew_IssuesEachServerItsOwnDNSNames(t *testing.T) {
	f := newFixture(t)
	f.assertValid("exec", "exec.ns.svc", f.readPublishedCA())
	f.assertValid("exec", "exec", string(readData[secretData](f, "/secrets/front")["ca.crt"]))
	if f.verifyCertificate("exec", "front", f.readPublishedCA()) == nil {
		t.Error("exec's certificate is valid for the front's DNS name")
	}
	f.spec.Servers["exec"] = []string{"other"}
	f.assertRenewChanges("/secrets/exec")
	f.assertValid("exec", "other", f.readPublishedCA())
}

func TestRenew_ReplacesServerCertificates30DaysBeforeExpiry(t *testing.T) {
	f := newFixture(t)
	f.assertRenewChanges()
	f.now = f.now.Add(59 * day)
	f.assertRenewChanges()
	f.now = f.now.Add(2 * day)
	f.assertRenewChanges("/secrets/exec", "/secrets/front")
	f.now = f.now.Add(80 * day)
	f.assertValid("exec", "exec", f.readPublishedCA())
}

func TestRenew_PreviousCABundleStaysValid(t *testing.T) {
	f := newFixture(t)
	previousCA := f.readPublishedCA()
	f.now = f.now.Add(7 * 365 * day)
	f.assertRenewChanges(allPaths...)
	f.assertValid("exec", "exec", previousCA)
	f.now = f.now.Add(4 * 365 * day)
	f.assertRenewChanges("/secrets/exec", "/secrets/front")
	f.assertValid("exec", "exec", f.readPublishedCA())
}

func TestRenew_ReplacesInvalidCAOnlyAfterDeletion(t *testing.T) {
	f := newFixture(t)
	f.objects["/secrets/ca"] = []byte(`{"data": {"tls.crt": "b29wcw=="}}`)
	if err := f.spec.Renew(t.Context(), f.client, f.now); err == nil || !strings.Contains(err.Error(), "delete it") {
		t.Errorf("Renew() = %v, expected an error that says to delete the Secret", err)
	}
	delete(f.objects, "/secrets/ca")
	f.assertRenewChanges(allPaths...)
	f.assertValid("exec", "exec", f.readPublishedCA())
}
