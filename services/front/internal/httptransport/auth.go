package httptransport

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/internal/auth"
)

// MetadataPath followed by an endpoint's path is the path of its OAuth protected resource metadata (RFC 9728).
const MetadataPath = "/.well-known/oauth-protected-resource"

// AzureTokenHeader is the request header that supplies a caller's own Azure tokens.
const AzureTokenHeader = "Azure-Token"

// AuthInfo is the caller and the credentials of an authenticated request.
type AuthInfo struct {
	admission.Principal
	// AzureTokens are the values of AzureTokenHeader.
	AzureTokens []string
}

type authInfoKey struct{}

// AuthInfoFromContext returns the AuthInfo of the request that ctx belongs to. It returns false over stdio and when
// authentication is disabled.
func AuthInfoFromContext(ctx context.Context) (AuthInfo, bool) {
	authInfo, ok := ctx.Value(authInfoKey{}).(AuthInfo)
	return authInfo, ok
}

// authMiddleware rejects requests without a valid bearer token. The backends validate the token again.
type authMiddleware struct {
	admission *admission.Controller
	// publicURL is the value of --public-url, or nil.
	publicURL *url.URL
}

// wrap serves next at /mcp to authenticated callers, and the protected resource metadata to anyone.
func (m authMiddleware) wrap(next http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+MetadataPath, m.serveMetadata)
	mux.HandleFunc("GET "+MetadataPath+"/", m.serveMetadata)
	mux.Handle("/mcp", m.requireEndpointOrigin(m.requireToken(next)))
	return mux
}

func (m authMiddleware) requireEndpointOrigin(next http.Handler) http.Handler {
	return requireSameOrigin(next, m.publicURL, func(r *http.Request) []string {
		return []string{formatOrigin(m.getEndpointURL(r))}
	})
}

func (m authMiddleware) requireToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := auth.ParseBearerToken(r.Header.Get("Authorization"))
		principal, err := m.admission.Authenticate(r.Context(), token)
		if err != nil {
			m.admission.StartAudit(r.Context(), principal, audit.Record{Service: "front", Method: "sign-in"}).Finish(err)
			m.writeAuthError(w, r, token != "", status.Convert(err))
			return
		}
		authInfo := AuthInfo{Principal: principal, AzureTokens: r.Header.Values(AzureTokenHeader)}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), authInfoKey{}, authInfo)))
	})
}

// writeAuthError responds with 503 if the issuer is unavailable, and otherwise with a 401 challenge. As RFC 6750
// specifies, the challenge has an error code only if the request had a token.
func (m authMiddleware) writeAuthError(w http.ResponseWriter, r *http.Request, hasToken bool, authStatus *status.Status) {
	if authStatus.Code() == codes.Unavailable {
		// A 401 would make the client discard a valid token.
		w.Header().Set("Retry-After", "5")
		http.Error(w, authStatus.Message(), http.StatusServiceUnavailable)
		return
	}
	endpoint := m.getEndpointURL(r)
	challenge := fmt.Sprintf("Bearer resource_metadata=%q", formatOrigin(endpoint)+MetadataPath+endpoint.EscapedPath())
	if scopes := m.buildMetadata(r).ScopesSupported; scopes != nil {
		challenge += fmt.Sprintf(", scope=%q", strings.Join(scopes, " "))
	}
	if hasToken {
		challenge += fmt.Sprintf(`, error="invalid_token", error_description=%q`, authStatus.Message())
	}
	w.Header().Set("WWW-Authenticate", challenge)
	http.Error(w, authStatus.Message(), http.StatusUnauthorized)
}

func (m authMiddleware) serveMetadata(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Access-Control-Allow-Origin", "*")
	_ = json.NewEncoder(w).Encode(m.buildMetadata(r))
}

// buildMetadata lists the issuers that advertise scopes, which are those for interactive users, or all issuers if none
// does. Clients use the first issuer, so only its scopes are listed.
func (m authMiddleware) buildMetadata(r *http.Request) oauthex.ProtectedResourceMetadata {
	metadata := oauthex.ProtectedResourceMetadata{
		Resource:               m.getEndpointURL(r).String(),
		ResourceName:           "azshelter",
		BearerMethodsSupported: []string{"header"},
	}
	issuers := m.admission.Policy().Issuers
	var interactiveIssuers []auth.Issuer
	for _, issuer := range issuers {
		if issuer.AdvertisedScopes() != nil {
			interactiveIssuers = append(interactiveIssuers, issuer)
		}
	}
	if len(interactiveIssuers) > 0 {
		issuers = interactiveIssuers
		metadata.ScopesSupported = issuers[0].AdvertisedScopes()
	}
	for _, issuer := range issuers {
		metadata.AuthorizationServers = append(metadata.AuthorizationServers, issuer.IssuerURLs()[0])
	}
	return metadata
}

// getEndpointURL returns m.publicURL, or else a URL derived from r. Trusting r's headers is safe, because the result
// affects only the response to r.
func (m authMiddleware) getEndpointURL(r *http.Request) *url.URL {
	if m.publicURL != nil {
		return m.publicURL
	}
	scheme := "http"
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https"
	}
	return &url.URL{Scheme: scheme, Host: r.Host, Path: "/mcp"}
}
