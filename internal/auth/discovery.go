package auth

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/azshelter/azshelter/internal/loopback"
	"github.com/azshelter/azshelter/internal/textlimit"
)

const (
	fetchTimeout     = 5 * time.Second
	maxDocumentBytes = 1 << 20
	maxRedirectCount = 5
)

var discoveryClient = &http.Client{CheckRedirect: func(next *http.Request, previous []*http.Request) error {
	if len(previous) > maxRedirectCount || !isSecureURL(next.URL.String()) {
		return http.ErrUseLastResponse
	}
	return nil
}}

// fetchJWKS fetches the OpenID Connect discovery document of issuerURL, and then the key set at its jwks_uri.
func fetchJWKS(issuerURL string) (*keySet, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	document, err := fetchDocument(ctx, strings.TrimSuffix(issuerURL, "/")+"/.well-known/openid-configuration")
	if err != nil {
		return nil, err
	}
	var metadata struct {
		Issuer  string `json:"issuer"`
		JWKSURI string `json:"jwks_uri"`
	}
	if err := json.Unmarshal(document, &metadata); err != nil {
		return nil, fmt.Errorf("parsing the discovery document: %w", err)
	}
	if metadata.Issuer != issuerURL {
		return nil, fmt.Errorf("the discovery document's issuer is %q, and the policy's url must equal it",
			textlimit.Excerpt(metadata.Issuer))
	}
	document, err = fetchDocument(ctx, metadata.JWKSURI)
	if err != nil {
		return nil, err
	}
	return parseJWKS(document)
}

func fetchDocument(ctx context.Context, documentURL string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, documentURL, nil)
	if err != nil || !isSecureURL(documentURL) {
		return nil, fmt.Errorf("%q is not an https URL", textlimit.Excerpt(documentURL))
	}
	request.Close = true // The next refresh is minutes later, so an idle connection would be wasted.
	response, err := discoveryClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s returned %s", documentURL, response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxDocumentBytes))
}

// isSecureURL reports whether rawURL uses https, or http to a loopback host.
func isSecureURL(rawURL string) bool {
	parsed, err := url.Parse(rawURL)
	if err != nil || parsed.Host == "" {
		return false
	}
	return parsed.Scheme == "https" || parsed.Scheme == "http" && loopback.IsHost(parsed.Host)
}
