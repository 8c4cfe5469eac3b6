package auth

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// clockSkew is the tolerance for the exp and nbf claims.
const clockSkew = 30 * time.Second

// algorithms are the accepted values of the alg header. They exclude HMAC and "none".
var algorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}

var (
	// Claims are validated before the signature, so that an expired token causes no JWKS refresh.
	signatureParser = jwt.NewParser(jwt.WithValidMethods(algorithms), jwt.WithoutClaimsValidation())
	timeValidator   = jwt.NewValidator(jwt.WithExpirationRequired(), jwt.WithLeeway(clockSkew))

	errMalformedToken       = errors.New("the token is malformed")
	errUnsupportedAlgorithm = errors.New("the token's algorithm is not RSA, ECDSA or EdDSA")
)

// tokenClaims are the claims that identify a caller.
type tokenClaims struct {
	jwt.RegisteredClaims
	// Roles, like aud, is one string or a list.
	Roles    jwt.ClaimStrings `json:"roles"`
	Tenant   string           `json:"tid"`
	ObjectID string           `json:"oid"`
	Scopes   any              `json:"scp"`
}

// UnmarshalJSON matches names exactly and rejects duplicates. With encoding/json v1, which golang-jwt uses, a custom
// claim named "Roles" or "SUB" would replace the standard claim.
func (c *tokenClaims) UnmarshalJSON(data []byte) error {
	type withoutMethod tokenClaims
	return json.Unmarshal(data, (*withoutMethod)(c), jsontext.AllowInvalidUTF8(true))
}

// parseUnverifiedClaims checks the syntax and the header of token, but not its signature.
func parseUnverifiedClaims(token string) (*tokenClaims, error) {
	if strings.Count(token, ".") != 2 {
		return nil, errors.New("the token is neither a known API key nor a JWT")
	}
	claims := &tokenClaims{}
	parsed, _, err := signatureParser.ParseUnverified(token, claims)
	switch {
	case errors.Is(err, jwt.ErrTokenUnverifiable):
		return nil, errUnsupportedAlgorithm
	case err != nil:
		return nil, errMalformedToken
	case !slices.Contains(algorithms, parsed.Method.Alg()):
		return nil, errUnsupportedAlgorithm
	case parsed.Header[jwt.HeaderCritical] != nil:
		// RFC 7515 requires rejecting an unsupported critical extension, and golang-jwt ignores the header.
		return nil, errMalformedToken
	}
	return claims, nil
}

// validateTimes checks the exp and nbf claims.
func (c *tokenClaims) validateTimes() error {
	err := timeValidator.Validate(c)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, jwt.ErrTokenExpired), errors.Is(err, jwt.ErrTokenRequiredClaimMissing):
		return errors.New("the token has expired, or has no expiry")
	}
	return errors.New("the token is not valid yet")
}

// buildCaller returns the caller that c identifies. The token's signature must have been verified.
func (c *tokenClaims) buildCaller(issuer Issuer) (*Caller, error) {
	caller := &Caller{Tenant: issuer.Tenant()}
	subject := c.Subject
	if caller.Tenant != "" {
		// Entra ID signs the tokens of all tenants with one key set, and sub differs between applications.
		if !strings.EqualFold(c.Tenant, caller.Tenant) {
			return nil, errors.New("the token is from another tenant")
		}
		subject = strings.ToLower(c.ObjectID)
		caller.AzureUser = subject
		caller.IsDelegated = c.Scopes != nil
	}
	if subject == "" {
		return nil, errors.New("the token has no subject")
	}
	caller.Name = issuer.Name + ":" + subject
	caller.ID = issuer.IssuerURLs()[0] + " " + subject
	for _, role := range c.Roles {
		caller.Roles = append(caller.Roles, issuer.Name+":"+role)
	}
	return caller, nil
}
