package gateway

import (
	"crypto/rand"
	"crypto/tls"
	"net"
	"time"

	"github.com/azshelter/azshelter/internal/pki"
)

const commonName = "azshelter gateway"

// CABundle returns the CA certificate that the sandboxed tool must trust, in PEM format. The CA signs for any host,
// so nothing else trusts it, and its key never leaves this process.
func (g *Gateway) CABundle() ([]byte, error) {
	ca, err := g.getCA()
	if err != nil {
		return nil, err
	}
	return pki.EncodeCertificate(ca.Certificate), nil
}

func newCA() (*pki.CA, error) {
	return pki.NewCA(commonName+" "+rand.Text()[:8], buildValidity())
}

// issueCertificate returns a certificate for the target of the connection's CONNECT request.
// Signing takes a fraction of a millisecond, so certificates are not cached.
func (g *Gateway) issueCertificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	ca, err := g.getCA()
	if err != nil {
		return nil, err
	}
	spec := pki.ServerSpec{CommonName: commonName, Validity: buildValidity()}
	host := hello.Conn.(*connectConn).host
	if address := net.ParseIP(host); address != nil {
		spec.IPAddresses = []net.IP{address}
	} else {
		spec.DNSNames = []string{host}
	}
	certificate, err := ca.IssueServerCertificate(spec)
	if err != nil {
		return nil, err
	}
	return &certificate, nil
}

// buildValidity allows for clock skew between this pod and exec's, and for a process that runs for years.
func buildValidity() pki.Validity {
	now := time.Now()
	return pki.Validity{NotBefore: now.AddDate(0, 0, -1), NotAfter: now.AddDate(10, 0, 0)}
}
