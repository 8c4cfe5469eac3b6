package armroute

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/credential"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/gateway"
)

const (
	maxFormBytes        = 64 << 10
	placeholderTokenTTL = time.Hour
)

type jsonObject = map[string]any

// TokenEndpoint is the [gateway.Route] that emulates Entra ID for az. It issues placeholder tokens, and forwards nothing.
type TokenEndpoint struct {
	host        string
	armAudience string
}

// NewTokenEndpoint returns the route for the Entra ID host of azureCloud.
func NewTokenEndpoint(azureCloud cloud.Cloud) *TokenEndpoint {
	return &TokenEndpoint{host: azureCloud.AuthorityHost(), armAudience: azureCloud.ARMAudience}
}

// MatchesHost implements [gateway.Route].
func (e *TokenEndpoint) MatchesHost(host string) bool { return host == e.host }

// Authorize implements [gateway.Route]. It allows every request, because none leaves this process, and because az
// needs a denial in OAuth's error format, which the transport returns.
func (*TokenEndpoint) Authorize(gateway.AccessPolicy, *http.Request) (gateway.Authorization, error) {
	return gateway.Authorization{SkipAudit: true}, nil
}

// Transport implements [gateway.Route].
func (e *TokenEndpoint) Transport(session *gateway.Session) http.RoundTripper {
	return tokenTransport{TokenEndpoint: e, session: session}
}

// FilterResponse implements [gateway.Route]. The responses contain no secret.
func (*TokenEndpoint) FilterResponse(*gateway.Session, *http.Request, *http.Response) error {
	return nil
}

// tokenTransport generates the responses for one session.
type tokenTransport struct {
	*TokenEndpoint
	session *gateway.Session
}

func (t tokenTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		request.Body = http.MaxBytesReader(nil, request.Body, maxFormBytes)
		defer request.Body.Close()
	}
	statusCode := http.StatusOK
	result, err := t.handleRequest(request)
	if err != nil {
		t.session.LogDenial(request, err)
		statusCode = http.StatusForbidden
		result = jsonObject{"error": "access_denied", "error_description": errcode.Message(err)}
	}
	body, err := json.Marshal(result)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode:    statusCode,
		Header:        http.Header{"Content-Type": {"application/json"}},
		Body:          io.NopCloser(bytes.NewReader(body)),
		ContentLength: int64(len(body)),
		Request:       request,
	}, nil
}

func (t tokenTransport) handleRequest(request *http.Request) (jsonObject, error) {
	tenant, endpoint, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/"), "/")
	tenantURL := "https://" + t.host + "/" + tenant
	switch {
	case endpoint == "v2.0/.well-known/openid-configuration":
		return jsonObject{
			"issuer":                 tenantURL + "/v2.0",
			"authorization_endpoint": tenantURL + "/oauth2/v2.0/authorize",
			"token_endpoint":         tenantURL + "/oauth2/v2.0/token",
		}, nil
	case endpoint == "discovery/instance":
		return jsonObject{"metadata": []jsonObject{}}, nil
	case endpoint == "oauth2/v2.0/token" && request.PostFormValue("refresh_token") == gateway.Placeholder:
		return t.issuePlaceholderToken(request)
	}
	return nil, errcode.AzureNotAllowed.Rejectf(
		"azshelter denied a sign-in request: az is signed in already, and cannot use another identity.")
}

// issuePlaceholderToken returns an unsigned token with the real token's identity claims, which some az commands read.
func (t tokenTransport) issuePlaceholderToken(request *http.Request) (jsonObject, error) {
	realToken, err := t.session.Policy().Tokens.GetToken(request.Context(), t.armAudience)
	if err != nil {
		return nil, err
	}
	claims, _ := credential.ParseUnverifiedClaims(realToken)
	claims.RegisteredClaims = jwt.RegisteredClaims{
		Issuer:    "azshelter",
		ExpiresAt: jwt.NewNumericDate(time.Now().Add(placeholderTokenTTL)),
	}
	unsignedToken, err := jwt.NewWithClaims(jwt.SigningMethodNone, claims).SigningString()
	if err != nil {
		return nil, err
	}
	scopes := slices.DeleteFunc(strings.Fields(request.PostFormValue("scope")), func(scope string) bool {
		return scope == "openid" || scope == "profile" || scope == "offline_access"
	})
	// With client_info, MSAL caches the token under the account, so that az does not request it again.
	clientInfo, _ := json.Marshal(jsonObject{"uid": claims.ObjectID, "utid": claims.Tenant})
	return jsonObject{
		"client_info":  base64.RawURLEncoding.EncodeToString(clientInfo),
		"token_type":   "Bearer",
		"access_token": unsignedToken + "." + gateway.Placeholder,
		"expires_in":   placeholderTokenTTL.Seconds(),
		"scope":        strings.Join(scopes, " "),
	}, nil
}
