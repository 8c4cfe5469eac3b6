package emulator

import (
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// principal is an authenticated identity and the application that it authenticated through.
type principal struct {
	ClientID string `json:"appid"`
	ObjectID string `json:"oid"`
	Name     string `json:"upn,omitempty"` // users only
}

var cliUser = principal{ClientID: azureCLIClientID, ObjectID: UserID, Name: UserName}

// token is an access token with the claims of an Entra ID v1.0 token.
type token struct {
	jwt.RegisteredClaims
	principal
	Resource   string `json:"aud"` // Entra sends a string, where RegisteredClaims would send a list
	TenantID   string `json:"tid"`
	Scopes     string `json:"scp,omitempty"` // users only
	Generation int64  `json:"gen"`

	raw string
}

// issuer signs and verifies tokens. A token from an earlier generation is treated as expired.
type issuer struct {
	key        []byte
	lifetime   time.Duration
	generation atomic.Int64
}

// ExpireTokens expires every token issued so far, regardless of its exp claim,
// including those cached in Cloud Shell. Open sockets stay open.
func (a *Azure) ExpireTokens() {
	a.tokens.generation.Add(1)
	if a.options.RealAz {
		a.deleteRealAzAccessTokens()
	}
}

func (i *issuer) issue(identity principal, audience string) token {
	t := token{
		ID:         rand.Text(),
		Issuer:     "https://sts.windows.net/" + TenantID + "/",
		Subject:    identity.ObjectID,
		IssuedAt:   jwt.NewNumericDate(time.Now()),
		ExpiresAt:  jwt.NewNumericDate(time.Now().Add(i.lifetime)),
		principal:  identity,
		Resource:   audience,
		TenantID:   TenantID,
		Generation: i.generation.Load(),
	}
	if identity.Name != "" {
		t.Scopes = "user_impersonation"
	}
	t.raw = i.sign(t)
	return t
}

func (i *issuer) sign(claims jwt.Claims) string {
	signed, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(i.key)
	if t, ok := claims.(token); ok && strings.TrimPrefix(t.Resource, "api://") == AppClientID {
		signed, err = signForApplication(t)
	}
	if err != nil {
		panic("emulator bug: " + err.Error())
	}
	return signed
}

func (i *issuer) verify(raw string) (token, error) {
	t := token{raw: raw}
	_, err := jwt.ParseWithClaims(raw, &t, func(parsed *jwt.Token) (any, error) {
		if parsed.Method == jwt.SigningMethodRS256 {
			return getSigningKey().Public(), nil
		}
		return i.key, nil
	})
	if err == nil && t.Generation != i.generation.Load() {
		err = jwt.ErrTokenExpired
	}
	return t, err
}

// parseAudience returns the audience of a token for scope.
func parseAudience(scope string) string { return strings.TrimSuffix(scope, "/.default") }

// authenticate verifies the bearer token for audience. On failure it writes an error response and returns false.
func (a *Azure) authenticate(w http.ResponseWriter, r *http.Request, audience string) (token, bool) {
	raw, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	t, err := a.tokens.verify(raw)
	var code, message string
	switch {
	case !isBearer:
		code = "AuthenticationFailed"
		message = "The request has no bearer token."
	case errors.Is(err, jwt.ErrTokenExpired):
		code = "ExpiredAuthenticationToken"
		message = "The access token has expired."
	case err != nil:
		code = "InvalidAuthenticationToken"
		message = "The access token is invalid."
	case a.cloud.normalizeAudience(t.Resource) != a.cloud.normalizeAudience(audience):
		code = "InvalidAuthenticationTokenAudience"
		message = "The access token is for '" + t.Resource + "', not for '" + audience + "'."
	default:
		return t, true
	}
	w.Header().Set("WWW-Authenticate", `Bearer authorization_uri="`+a.tenantURL(TenantID)+`", error="invalid_token"`)
	writeError(w, http.StatusUnauthorized, code, "%s", message)
	return token{}, false
}

// authorizeCloudShell calls authenticate, and also checks that the token's user owns the console
// and that Cloud Shell allows the token's application.
func (a *Azure) authorizeCloudShell(w http.ResponseWriter, r *http.Request) (token, bool) {
	t, ok := a.authenticate(w, r, a.cloud.coreAudience)
	if ok && t.Name != "" && t.ObjectID != a.User() {
		writeError(w, http.StatusForbidden, "Forbidden", "The console belongs to another user.")
		return t, false
	}
	isClientAllowed := a.options.AllowAnyClient || t.ClientID == azureCLIClientID && !a.options.RejectAzureCLI
	if ok && !isClientAllowed {
		writeError(w, a.options.ClientNotAllowedStatus, "ClientNotAllowed",
			"Client '%s' is not allowed to use Cloud Shell.", t.ClientID)
	}
	return t, ok && isClientAllowed
}
