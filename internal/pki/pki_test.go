package pki

import (
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func buildValidity(ttl time.Duration) Validity {
	return Validity{NotBefore: time.Now(), NotAfter: time.Now().Add(ttl)}
}

func newTestCA(t *testing.T) *CA {
	t.Helper()
	ca, err := NewCA("test", buildValidity(time.Hour))
	if err != nil {
		t.Fatal(err)
	}
	return ca
}

func issueCertificate(t *testing.T, ca *CA) tls.Certificate {
	t.Helper()
	certificate, err := ca.IssueServerCertificate(ServerSpec{
		DNSNames:    []string{"server"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		Validity:    buildValidity(time.Hour),
	})
	if err != nil {
		t.Fatal(err)
	}
	return certificate
}

func isTrusted(certificate tls.Certificate, ca *CA, host string) bool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(EncodeCertificate(ca.Certificate))
	_, err := certificate.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots})
	return err == nil
}

func writeFile(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestIssueServerCertificate_ValidOnlyForItsHostsAndCA(t *testing.T) {
	ca := newTestCA(t)
	certificate := issueCertificate(t, ca)
	for host, expected := range map[string]bool{"server": true, "127.0.0.1": true, "other": false} {
		if actual := isTrusted(certificate, ca, host); actual != expected {
			t.Errorf("trusted for %s = %t, expected %t", host, actual, expected)
		}
	}
	if !ca.HasIssued(certificate.Leaf) || newTestCA(t).HasIssued(certificate.Leaf) {
		t.Error("HasIssued does not identify the issuer")
	}
}

func TestRenew_PreviousCertificateTrustsNewServers(t *testing.T) {
	previous := newTestCA(t)
	renewed, err := previous.Renew(buildValidity(2 * time.Hour))
	if err != nil {
		t.Fatal(err)
	}
	if !renewed.Certificate.Leaf.NotAfter.After(previous.Certificate.Leaf.NotAfter) {
		t.Error("NotAfter was not extended")
	}
	if !isTrusted(issueCertificate(t, renewed), previous, "server") {
		t.Error("the previous CA certificate does not verify the new server certificate")
	}
}

func TestLoadServerTLSConfig_KeepsLastValidPairDuringRotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca := newTestCA(t)
		first := issueCertificate(t, ca)
		second := issueCertificate(t, ca)
		firstPair, _ := EncodeKeyPair(first)
		secondPair, _ := EncodeKeyPair(second)
		certificateFile := filepath.Join(t.TempDir(), "tls.crt")
		keyFile := filepath.Join(t.TempDir(), "tls.key")
		writeFile(t, certificateFile, firstPair.Certificate)
		writeFile(t, keyFile, firstPair.Key)
		config, err := LoadServerTLSConfig(certificateFile, keyFile, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		assertServed := func(expected tls.Certificate) {
			t.Helper()
			time.Sleep(2 * reloadInterval)
			actual, err := config.GetCertificate(nil)
			if err != nil || !actual.Leaf.Equal(expected.Leaf) {
				t.Errorf("GetCertificate returned another certificate, with error %v", err)
			}
		}

		writeFile(t, certificateFile, secondPair.Certificate)
		assertServed(first)
		writeFile(t, keyFile, secondPair.Key)
		assertServed(second)
	})
}

func TestLoadClientTLSConfig_RejectsFileWithoutCertificate(t *testing.T) {
	caFile := filepath.Join(t.TempDir(), "ca.crt")
	writeFile(t, caFile, []byte("text"))
	if _, err := LoadClientTLSConfig(caFile); err == nil {
		t.Error("expected an error")
	}
}
