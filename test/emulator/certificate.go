package emulator

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"time"
)

// newCertificates creates a CA certificate and one server certificate for all hosts.
// The CA's private key is discarded, so a client that trusts the CA trusts no other certificate.
func newCertificates(hosts []string) (*x509.Certificate, tls.Certificate, error) {
	ca, err := createCertificate(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "Azure emulator CA"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return nil, tls.Certificate{}, err
	}
	server, err := createCertificate(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "Azure emulator"},
		DNSNames:    hosts,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, &ca)
	return ca.Leaf, server, err
}

// createCertificate generates a key and signs template with parent. If parent is nil, the result is self-signed.
func createCertificate(template *x509.Certificate, parent *tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().AddDate(0, 1, 0)
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
