package gateway

import (
	"net/http"

	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/credential"
)

// Route handles the requests for a set of hosts. [Session.RoundTrip] calls its methods in the order below, and itself
// adds the token, removes it from the response and writes the request log. A Route is shared by all sessions, so
// it must be safe for concurrent use. If it has a CloseIdleConnections method, [Gateway.Close] calls it.
type Route interface {
	// MatchesHost reports whether the route handles host, which is a result of [NormalizeHost].
	MatchesHost(host string) bool
	// Authorize returns an errcode error unless policy allows request. It must not modify request.
	Authorize(policy AccessPolicy, request *http.Request) (Authorization, error)
	// Transport returns the transport for the authorized requests of session. It must not follow redirects.
	Transport(session *Session) http.RoundTripper
	// FilterResponse may modify response before the tool receives it. If it returns an error, the tool receives
	// that instead, and FilterResponse must have closed response.Body and logged the error in session.
	FilterResponse(session *Session, request *http.Request, response *http.Response) error
}

// AccessPolicy is the identity and the permissions of one session.
type AccessPolicy struct {
	Tokens   credential.TokenProvider
	ReadOnly bool
	// Hosts are the vaults and storage accounts that the session may reach.
	Hosts []string
}

// Authorization says how to forward a request that a [Route] allows.
type Authorization struct {
	// Audience selects the token that replaces the request's bearer token. If it is empty, none is added.
	Audience string
	// AllowedHeaders are the canonical names of the only headers to forward. If it is nil, all headers and
	// trailers are forwarded.
	AllowedHeaders []string
	// SkipAudit omits the request from [Session.Requests], unless it fails.
	SkipAudit bool
}
