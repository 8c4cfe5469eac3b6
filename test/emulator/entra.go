package emulator

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	// A device code is this prefix plus the scope, because the token request does not repeat the scope.
	deviceCodePrefix = "emulated-device-code "
	// A refresh token is this prefix plus the user's object ID and name.
	refreshTokenPrefix = "emulated-refresh-token "
)

// newEntraHandler serves the Entra ID endpoints that MSAL uses in azidentity and in az.
func (a *Azure) newEntraHandler() http.Handler {
	mux := http.NewServeMux()
	registerTenantRoute := func(pattern string, handler http.HandlerFunc) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			tenant := r.PathValue("tenant")
			if !slices.Contains([]string{TenantID, "organizations", "common"}, tenant) {
				writeOAuthError(w, "invalid_tenant", "AADSTS90002: Tenant '"+tenant+"' not found.")
				return
			}
			handler(w, r)
		})
	}
	registerTenantRoute("GET /{tenant}/discovery/instance", a.discoverInstance)
	registerTenantRoute("GET /{tenant}/v2.0/.well-known/openid-configuration", a.discoverEndpoints)
	registerTenantRoute("GET /{tenant}/discovery/v2.0/keys", serveKeys)
	registerTenantRoute("POST /{tenant}/oauth2/v2.0/devicecode", a.startDeviceFlow)
	registerTenantRoute("POST /{tenant}/oauth2/v2.0/token", a.grantToken)
	return mux
}

func (a *Azure) tenantURL(tenant string) string { return "https://" + a.cloud.loginHost + "/" + tenant }

func (a *Azure) discoverInstance(w http.ResponseWriter, _ *http.Request) {
	host := a.cloud.loginHost
	writeResponse(w, http.StatusOK, object{
		"tenant_discovery_endpoint": a.tenantURL(TenantID) + "/v2.0/.well-known/openid-configuration",
		"metadata":                  []object{{"preferred_network": host, "preferred_cache": host, "aliases": []string{host}}},
	})
}

func (a *Azure) discoverEndpoints(w http.ResponseWriter, r *http.Request) {
	base := a.tenantURL(r.PathValue("tenant"))
	writeResponse(w, http.StatusOK, object{
		"issuer":                        base + "/v2.0",
		"authorization_endpoint":        base + "/oauth2/v2.0/authorize",
		"device_authorization_endpoint": base + "/oauth2/v2.0/devicecode",
		"jwks_uri":                      base + "/discovery/v2.0/keys",
		"token_endpoint":                base + "/oauth2/v2.0/token",
	})
}

// startDeviceFlow issues a device code that is already approved.
func (a *Azure) startDeviceFlow(w http.ResponseWriter, r *http.Request) {
	writeResponse(w, http.StatusOK, object{
		"device_code":      deviceCodePrefix + r.PostFormValue("scope"),
		"user_code":        "EMULATED",
		"expires_in":       900,
		"interval":         1,
		"verification_uri": a.tenantURL("common") + "/oauth2/deviceauth",
		"message":          "The emulator approves this device code automatically.",
	})
}

func (a *Azure) grantToken(w http.ResponseWriter, r *http.Request) {
	identity, ok := a.validateGrant(w, r)
	if !ok {
		return
	}
	scopes := strings.Fields(cmp.Or(r.PostFormValue("device_code"), r.PostFormValue("scope")))
	i := slices.IndexFunc(scopes, func(scope string) bool { return parseAudience(scope) != scope })
	if i < 0 {
		writeOAuthError(w, "invalid_scope", "AADSTS1002012: The scope must end in /.default.")
		return
	}
	body := object{
		"token_type":   "Bearer",
		"access_token": a.tokens.issue(identity, parseAudience(scopes[i])).raw,
		"expires_in":   int(a.options.TokenLifetime.Seconds()),
		"scope":        scopes[i],
	}
	if identity.Name != "" {
		body["refresh_token"] = refreshTokenPrefix + identity.ObjectID + " " + identity.Name
		clientInfo := `{"uid":"` + identity.ObjectID + `","utid":"` + TenantID + `"}`
		body["client_info"] = base64.RawURLEncoding.EncodeToString([]byte(clientInfo))
		body["id_token"] = a.tokens.sign(jwt.MapClaims{
			"iss": a.tenantURL(TenantID) + "/v2.0", "aud": identity.ClientID,
			"sub": identity.ObjectID, "oid": identity.ObjectID, "tid": TenantID, "preferred_username": identity.Name,
			"iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix(),
		})
	}
	writeResponse(w, http.StatusOK, body)
}

// validateGrant returns the principal of an OAuth grant. On failure it writes an error response and returns false.
// It accepts any client assertion, because there is no cluster whose keys could verify one.
func (a *Azure) validateGrant(w http.ResponseWriter, r *http.Request) (principal, bool) {
	formValue := r.PostFormValue
	client := formValue("client_id")
	refreshed, isRefresh := strings.CutPrefix(formValue("refresh_token"), refreshTokenPrefix)
	asserted, err := a.tokens.verify(formValue("assertion"))
	isUserTokenForClient := err == nil && asserted.Name != "" && strings.TrimPrefix(asserted.Resource, "api://") == client
	switch {
	case client != AppClientID && client != azureCLIClientID:
		writeOAuthError(w, "unauthorized_client", "AADSTS700016: Application '"+client+"' was not found.")
	case strings.HasPrefix(formValue("device_code"), deviceCodePrefix):
		return principal{ClientID: client, ObjectID: UserID, Name: UserName}, true
	case isRefresh:
		id, name, _ := strings.Cut(refreshed, " ")
		return principal{ClientID: client, ObjectID: id, Name: name}, true
	case client != AppClientID || formValue("client_secret") != AppSecret && formValue("client_assertion") == "":
		writeOAuthError(w, "invalid_client", "AADSTS7000215: Invalid client secret provided.")
	case formValue("grant_type") == "client_credentials":
		return principal{ClientID: client, ObjectID: client}, true
	case formValue("requested_token_use") == "on_behalf_of" && isUserTokenForClient:
		if !a.options.NoConsent {
			return principal{ClientID: client, ObjectID: asserted.ObjectID, Name: asserted.Name}, true
		}
		writeOAuthError(w, "invalid_grant", "AADSTS65001: The user or administrator has not consented to use the application.")
	default:
		writeOAuthError(w, "invalid_grant", "AADSTS70000: The grant is invalid.")
	}
	return principal{}, false
}

// writeOAuthError writes an error response in OAuth's format.
func writeOAuthError(w http.ResponseWriter, code, description string) {
	writeResponse(w, http.StatusBadRequest, object{"error": code, "error_description": description})
}
