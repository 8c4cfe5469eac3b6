package gateway

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

// maxErrorBodyBytes is the length at which an error response is truncated.
const maxErrorBodyBytes = 1 << 20

// Session applies one [AccessPolicy] to the requests of one command, and logs them. It is safe for concurrent use.
type Session struct {
	gateway *Gateway
	policy  AccessPolicy
	requestLog
}

// Policy returns the argument of [Gateway.Open].
func (s *Session) Policy() AccessPolicy { return s.policy }

// RoundTrip forwards request if its route allows it. Any bearer token in request is replaced by the real token for
// its host. It follows no redirect.
func (s *Session) RoundTrip(request *http.Request) (*http.Response, error) {
	forwarder, token, err := s.authorizeRequest(request)
	if err != nil {
		s.LogDenial(request, err)
		return nil, err
	}

	response, err := forwarder.send(token)
	if err == nil && token != "" && response.StatusCode == http.StatusUnauthorized {
		// A token can be revoked before it expires. A request whose body has been consumed cannot be resent,
		// but the next request uses the refreshed token.
		refreshed, _ := s.policy.Tokens.RefreshToken(request.Context(), forwarder.authorization.Audience)
		if refreshed != "" && refreshed != token && request.ContentLength == 0 {
			response.Body.Close()
			response, err = forwarder.send(refreshed)
		}
	}
	if err != nil {
		err = errcode.Unreachable.Rejectf(
			"azshelter received no response from %s to a %s request, which may or may not have arrived: %s.",
			NormalizeHost(request), request.Method, errcode.SanitizeText(err.Error()))
		s.LogTransportError(request, err)
		return nil, err
	}
	if err := forwarder.route.FilterResponse(s, request, response); err != nil {
		return nil, err
	}
	if !forwarder.authorization.SkipAudit {
		s.logResponse(request, response.StatusCode)
	}
	return response, nil
}

// authorizeRequest also returns the token to add to request, or "".
func (s *Session) authorizeRequest(request *http.Request) (_ forwarder, token string, err error) {
	route, found := s.gateway.findRoute(NormalizeHost(request))
	if !found {
		return forwarder{}, "", errcode.AzureNotAllowed.Rejectf(
			"azshelter denied a request to %s. A sandboxed az reaches only Resource Manager, Microsoft Graph, "+
				"Log Analytics, and the vaults and storage accounts that the operator has named.", DescribeHost(request))
	}
	authorization, err := route.Authorize(s.policy, request)
	if err != nil {
		return forwarder{}, "", err
	}
	// Key Vault's clients send their first request without a token, and Storage's may sign with an account key.
	if authorization.Audience != "" && auth.ParseBearerToken(request.Header.Get("Authorization")) != "" {
		token, err = s.policy.Tokens.GetToken(request.Context(), authorization.Audience)
	}
	return forwarder{session: s, route: route, authorization: authorization, request: request}, token, err
}

// forwarder sends one authorized request.
type forwarder struct {
	session       *Session
	route         Route
	authorization Authorization
	request       *http.Request
}

func (f forwarder) send(token string) (*http.Response, error) {
	outgoing := f.request.Clone(f.request.Context())
	outgoing.Host = NormalizeHost(f.request)
	outgoing.URL = &url.URL{
		Scheme:   "https",
		Host:     outgoing.Host,
		Path:     f.request.URL.Path,
		RawPath:  f.request.URL.RawPath,
		RawQuery: f.request.URL.RawQuery,
	}
	if f.authorization.AllowedHeaders != nil {
		outgoing.Header = filterHeaders(outgoing.Header, f.authorization.AllowedHeaders)
		outgoing.Trailer = nil
	}
	transport := f.route.Transport(f.session)
	if token == "" {
		return transport.RoundTrip(outgoing)
	}
	outgoing.Header.Set("Authorization", "Bearer "+token)
	outgoing.Header.Del("Accept-Encoding") // redactToken cannot search a compressed body.
	response, err := transport.RoundTrip(outgoing)
	if err != nil {
		return nil, err
	}
	return response, redactToken(response, token)
}

func filterHeaders(header http.Header, allowedNames []string) http.Header {
	filtered := http.Header{}
	for _, name := range allowedNames {
		if values := header[name]; values != nil {
			filtered[name] = values
		}
	}
	return filtered
}

// redactToken removes token from the headers of response and from an error's body, which may quote it.
func redactToken(response *http.Response, token string) error {
	// A mask of the same length keeps Content-Length valid.
	mask := strings.Repeat("*", len(token))
	for _, values := range response.Header {
		for i := range values {
			values[i] = strings.ReplaceAll(values[i], token, mask)
		}
	}
	if response.StatusCode < http.StatusBadRequest {
		return nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBodyBytes))
	if len(body) == maxErrorBodyBytes {
		response.ContentLength = -1
		response.Header.Del("Content-Length")
	}
	response.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(token), []byte(mask))))
	return err
}
