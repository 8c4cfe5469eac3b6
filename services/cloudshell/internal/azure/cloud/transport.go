package cloud

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"os"
	"runtime"
	"time"
)

// DefaultTransport honours HTTPS_PROXY, NO_PROXY and SSL_CERT_FILE.
func DefaultTransport() *http.Transport {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		// Short, so that no token is sent on a connection whose NAT mapping has expired.
		IdleConnTimeout: 30 * time.Second,
	}
	if runtime.GOOS != "darwin" && runtime.GOOS != "windows" {
		return transport
	}
	// On these two systems crypto/x509 does not read SSL_CERT_FILE.
	caBundle, err := os.ReadFile(os.Getenv("SSL_CERT_FILE"))
	if err != nil {
		return transport
	}
	roots, err := x509.SystemCertPool()
	if err == nil && roots.AppendCertsFromPEM(caBundle) {
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return transport
}

// NewClient returns a client that follows no redirect, which would send a token to an unvalidated URL.
func NewClient(transport http.RoundTripper) *http.Client {
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}
