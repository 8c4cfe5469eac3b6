// Package certjob stores a private CA and the services' certificates in Kubernetes Secrets, for clusters without
// cert-manager. A run is idempotent: it replaces only certificates that are missing, invalid or about to expire.
package certjob

import (
	"context"
	"fmt"
	"time"

	"github.com/azshelter/azshelter/internal/pki"
)

// The keys of a kubernetes.io/tls Secret.
const (
	certificateKey = "tls.crt"
	privateKeyKey  = "tls.key"
	caBundleKey    = "ca.crt"
)

// Spec describes the Secrets that the namespace should contain.
type Spec struct {
	// CASecretName names the Secret with the CA's key, and also the ConfigMap that publishes its certificate.
	CASecretName string
	// Servers maps the name of a Secret to the DNS names of its certificate.
	Servers map[string][]string
}

// Renew reconciles the client's namespace with s, evaluating expiry at now.
func (s Spec) Renew(ctx context.Context, client *Client, now time.Time) error {
	var caPair pki.KeyPair
	err := client.updateSecret(ctx, s.CASecretName, func(data secretData) (err error) {
		caPair, err = renewCA(data.getKeyPair(), now)
		data.setKeyPair(caPair)
		return err
	})
	if err != nil {
		return fmt.Errorf("the CA's Secret %s: %w", s.CASecretName, err)
	}
	err = client.applyConfigMap(ctx, s.CASecretName, map[string]string{caBundleKey: string(caPair.Certificate)})
	if err != nil {
		return fmt.Errorf("the CA's ConfigMap %s: %w", s.CASecretName, err)
	}
	caCertificate, err := caPair.Parse()
	if err != nil {
		return err
	}
	ca := &pki.CA{Certificate: caCertificate}
	for secretName, dnsNames := range s.Servers {
		err := client.updateSecret(ctx, secretName, func(data secretData) error {
			serverPair, err := renewServerCertificate(data.getKeyPair(), dnsNames, ca, now)
			data.setKeyPair(serverPair)
			data[caBundleKey] = caPair.Certificate
			return err
		})
		if err != nil {
			return fmt.Errorf("the Secret %s: %w", secretName, err)
		}
	}
	return nil
}

// secretData is the data field of a Secret.
type secretData map[string][]byte

func (d secretData) getKeyPair() pki.KeyPair {
	return pki.KeyPair{Certificate: d[certificateKey], Key: d[privateKeyKey]}
}

func (d secretData) setKeyPair(pair pki.KeyPair) {
	d[certificateKey] = pair.Certificate
	d[privateKeyKey] = pair.Key
}
