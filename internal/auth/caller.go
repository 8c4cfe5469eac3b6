// Package auth maps a bearer token to a [Caller]: the owner of an API key, or a subject of an OpenID Connect issuer.
// golang-jwt parses and verifies a JWT, and keyfunc selects its key from the issuer's JSON Web Key Set (JWKS).
package auth

import "strings"

// Caller is the identity that makes a request.
type Caller struct {
	// Name has the format of a policy's subject, such as key:ci or entra:OBJECT_ID.
	Name string
	// ID identifies the owner of files and terminals. It contains the issuer's URL instead of its name, so a caller
	// keeps its data when an issuer is renamed, and another issuer that reuses the name gets no access to it.
	ID string
	// Roles have the format ISSUER:ROLE.
	Roles []string

	// AzureUser is the Entra ID object ID whose Azure tokens this caller may supply.
	AzureUser string
	// Tenant is set for a caller from Entra ID.
	Tenant string
	// IsDelegated is set for a user's token, as opposed to an application's. Only it works in the on-behalf-of flow.
	IsDelegated bool
}

// Local is the user who started azshelter. It is the only caller when authentication is disabled.
var Local = &Caller{Name: "local", ID: "local"}

// Issuer returns the name of the caller's issuer.
func (c *Caller) Issuer() string {
	issuer, _, _ := strings.Cut(c.Name, ":")
	return issuer
}

// ParseBearerToken returns the token in an Authorization header, or "".
func ParseBearerToken(header string) string {
	scheme, token, _ := strings.Cut(strings.TrimSpace(header), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
