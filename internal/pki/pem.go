package pki

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
)

// KeyPair is a certificate and its private key, in PEM format.
type KeyPair struct {
	Certificate, Key []byte
}

// Parse returns an error unless p has a certificate and the matching key. The result has its Leaf set.
func (p KeyPair) Parse() (tls.Certificate, error) {
	return tls.X509KeyPair(p.Certificate, p.Key)
}

// EncodeKeyPair encodes the leaf of certificate, and its key as PKCS #8.
func EncodeKeyPair(certificate tls.Certificate) (KeyPair, error) {
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	if err != nil {
		return KeyPair{}, err
	}
	return KeyPair{
		Certificate: EncodeCertificate(certificate),
		Key:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	}, nil
}

// EncodeCertificate returns the leaf of certificate in PEM format.
func EncodeCertificate(certificate tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
}
