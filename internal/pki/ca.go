// Package pki implements a private certificate authority ([CA]), and loads TLS configurations from files that may
// be replaced at any time.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"time"
)

// Validity is a certificate's validity period.
type Validity struct {
	NotBefore, NotAfter time.Time
}

// CA is a self-signed root that issues server certificates. It is safe for concurrent use.
type CA struct {
	// Certificate has its Leaf set.
	Certificate tls.Certificate
}

// ServerSpec describes a server certificate.
type ServerSpec struct {
	CommonName  string
	DNSNames    []string
	IPAddresses []net.IP
	Validity    Validity
}

// NewCA generates a P-256 key and its self-signed certificate.
func NewCA(commonName string, validity Validity) (*CA, error) {
	key, err := generateKey()
	if err != nil {
		return nil, err
	}
	template := buildCATemplate(validity)
	template.Subject = pkix.Name{CommonName: commonName}
	return selfSign(template, key)
}

// Renew returns a CA with the key and subject of c and a new validity. Clients that still have the certificate of c
// therefore accept the certificates that the result issues.
func (c *CA) Renew(validity Validity) (*CA, error) {
	template := buildCATemplate(validity)
	template.RawSubject = c.Certificate.Leaf.RawSubject
	template.SubjectKeyId = c.Certificate.Leaf.SubjectKeyId
	return selfSign(template, c.Certificate.PrivateKey.(crypto.Signer))
}

// IssueServerCertificate generates a P-256 key and signs its certificate.
func (c *CA) IssueServerCertificate(spec ServerSpec) (tls.Certificate, error) {
	key, err := generateKey()
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: spec.CommonName},
		DNSNames:    spec.DNSNames,
		IPAddresses: spec.IPAddresses,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		NotBefore:   spec.Validity.NotBefore,
		NotAfter:    spec.Validity.NotAfter,
	}
	return signCertificate(template, key, c.Certificate)
}

// HasIssued reports whether the key of c signed certificate.
func (c *CA) HasIssued(certificate *x509.Certificate) bool {
	return certificate.CheckSignatureFrom(c.Certificate.Leaf) == nil
}

// ShouldRenew reports whether less than a third of certificate's validity period remains at now.
func ShouldRenew(certificate *x509.Certificate, now time.Time) bool {
	return certificate.NotAfter.Sub(now) < certificate.NotAfter.Sub(certificate.NotBefore)/3
}

func generateKey() (crypto.Signer, error) {
	return ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
}

func buildCATemplate(validity Validity) *x509.Certificate {
	return &x509.Certificate{
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
		KeyUsage:              x509.KeyUsageCertSign,
		NotBefore:             validity.NotBefore,
		NotAfter:              validity.NotAfter,
	}
}

func selfSign(template *x509.Certificate, key crypto.Signer) (*CA, error) {
	certificate, err := signCertificate(template, key, tls.Certificate{Leaf: template, PrivateKey: key})
	if err != nil {
		return nil, err
	}
	return &CA{Certificate: certificate}, nil
}

func signCertificate(template *x509.Certificate, key crypto.Signer, issuer tls.Certificate) (tls.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, nil
}
