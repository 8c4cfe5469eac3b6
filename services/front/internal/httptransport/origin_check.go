package httptransport

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/azshelter/azshelter/internal/loopback"
)

// requireLoopbackHost protects an unauthenticated server from web pages. It rejects cross-origin requests, and requests
// whose Host header is not loopback: after DNS rebinding, a page's requests are same-origin but have its own Host.
func requireLoopbackHost(next http.Handler) http.Handler {
	next = requireSameOrigin(next, nil, func(r *http.Request) []string {
		return []string{"http://" + r.Host, "https://" + r.Host}
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !loopback.IsHost(r.Host) {
			http.Error(w, "Forbidden: without authentication, the Host header must be localhost.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// requireSameOrigin responds with 403 to a cross-origin request. publicURL is trusted even if a proxy has rewritten
// the Host header, and may be nil. listOrigins returns the values that a request's Origin header may have.
func requireSameOrigin(next http.Handler, publicURL *url.URL, listOrigins func(*http.Request) []string) http.Handler {
	protection := http.NewCrossOriginProtection()
	if publicURL != nil {
		// This fails only for a URL without a scheme or a host, which then is not trusted.
		_ = protection.AddTrustedOrigin(formatOrigin(publicURL))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// MCP requires a 403 for every invalid Origin. CrossOriginProtection alone allows any Origin with GET or with
		// Sec-Fetch-Site: same-origin, ignores the scheme, and accepts the Host header in addition to publicURL.
		origin := r.Header.Get("Origin")
		hasInvalidOrigin := origin != "" && !slices.Contains(listOrigins(r), origin)
		if protection.Check(r) != nil || hasInvalidOrigin {
			http.Error(w, "Forbidden: cross-origin requests are not allowed.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func formatOrigin(u *url.URL) string {
	return u.Scheme + "://" + u.Host
}
