package pki

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"
)

const reloadInterval = 500 * time.Millisecond

// LoadServerTLSConfig returns a listener's configuration, which reloads certificateFile and keyFile for new
// connections. While they do not match, as between the two writes of a rotation, it uses the last valid pair.
func LoadServerTLSConfig(certificateFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	certificate, err := tls.LoadX509KeyPair(certificateFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("reading the TLS certificate and key: %w", err)
	}
	reloader := &certificateReloader{
		certificateFile: certificateFile,
		keyFile:         keyFile,
		log:             log,
		certificate:     &certificate,
		loadTime:        time.Now(),
	}
	return &tls.Config{GetCertificate: reloader.getCertificate}, nil
}

type certificateReloader struct {
	certificateFile, keyFile string
	log                      *slog.Logger

	mu          sync.Mutex // guards the fields below
	certificate *tls.Certificate
	loadTime    time.Time
	// isFailing limits the log to one record for consecutive failures.
	isFailing bool
}

func (r *certificateReloader) getCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.loadTime) <= reloadInterval {
		return r.certificate, nil
	}
	certificate, err := tls.LoadX509KeyPair(r.certificateFile, r.keyFile)
	if err == nil {
		r.certificate = &certificate
	} else if !r.isFailing {
		r.log.Error("the TLS certificate or key is invalid, so the last valid pair stays in use", "cause", err)
	}
	r.loadTime = time.Now()
	r.isFailing = err != nil
	return r.certificate, nil
}

// LoadClientTLSConfig returns a configuration that trusts the CA bundle that caFile contains now,
// or the system's CAs if caFile is empty.
func LoadClientTLSConfig(caFile string) (*tls.Config, error) {
	if caFile == "" {
		return &tls.Config{}, nil
	}
	bundle, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("reading the TLS CA: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("%s contains no certificate in PEM format", caFile)
	}
	return &tls.Config{RootCAs: roots}, nil
}
