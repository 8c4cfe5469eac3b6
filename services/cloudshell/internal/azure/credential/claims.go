package credential

import "github.com/golang-jwt/jwt/v5"

// Claims are the unverified claims of an Entra ID access token. Azure verifies the signature, so it rejects a token
// with forged claims.
type Claims struct {
	jwt.RegisteredClaims
	Tenant   string `json:"tid"`
	ObjectID string `json:"oid"`
	// A tenant's member has PrincipalName, an external (B2B) user has UniqueName, and an application has neither.
	PrincipalName string `json:"upn,omitempty"`
	UniqueName    string `json:"unique_name,omitempty"`
	Application   string `json:"appid,omitempty"`
}

// ParseUnverifiedClaims reports false unless token is a JWT with the claims oid and exp.
func ParseUnverifiedClaims(token string) (claims Claims, ok bool) {
	_, _, err := jwt.NewParser().ParseUnverified(token, &claims)
	return claims, err == nil && claims.ObjectID != "" && claims.ExpiresAt != nil
}
