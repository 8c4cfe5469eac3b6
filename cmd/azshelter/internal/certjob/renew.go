package certjob

import (
	"fmt"
	"slices"
	"time"

	"github.com/azshelter/azshelter/internal/pki"
)

const (
	caCommonName = "azshelter authority"
	caTTL        = 10 * 365 * 24 * time.Hour
	serverTTL    = 90 * 24 * time.Hour
	// maxClockSkew backdates NotBefore, because the nodes' clocks differ.
	maxClockSkew = time.Hour
)

func buildValidity(now time.Time, ttl time.Duration) pki.Validity {
	return pki.Validity{NotBefore: now.Add(-maxClockSkew), NotAfter: now.Add(ttl)}
}

// renewCA returns current unless it is missing or about to expire.
func renewCA(current pki.KeyPair, now time.Time) (pki.KeyPair, error) {
	validity := buildValidity(now, caTTL)
	if current.Certificate == nil && current.Key == nil {
		ca, err := pki.NewCA(caCommonName, validity)
		if err != nil {
			return pki.KeyPair{}, err
		}
		return pki.EncodeKeyPair(ca.Certificate)
	}
	certificate, err := current.Parse()
	if err != nil {
		return pki.KeyPair{}, fmt.Errorf(
			"its key pair is invalid, and no existing client would trust a new CA; delete it to create one: %w", err)
	}
	if !pki.ShouldRenew(certificate.Leaf, now) {
		return current, nil
	}
	renewed, err := (&pki.CA{Certificate: certificate}).Renew(validity)
	if err != nil {
		return pki.KeyPair{}, err
	}
	return pki.KeyPair{Certificate: pki.EncodeCertificate(renewed.Certificate), Key: current.Key}, nil
}

// renewServerCertificate returns current if ca issued it for exactly dnsNames, and it is not about to expire.
func renewServerCertificate(current pki.KeyPair, dnsNames []string, ca *pki.CA, now time.Time) (pki.KeyPair, error) {
	parsed, err := current.Parse()
	matchesSpec := err == nil && ca.HasIssued(parsed.Leaf) && slices.Equal(parsed.Leaf.DNSNames, dnsNames)
	if matchesSpec && !pki.ShouldRenew(parsed.Leaf, now) {
		return current, nil
	}
	issued, err := ca.IssueServerCertificate(pki.ServerSpec{DNSNames: dnsNames, Validity: buildValidity(now, serverTTL)})
	if err != nil {
		return pki.KeyPair{}, err
	}
	return pki.EncodeKeyPair(issued)
}
