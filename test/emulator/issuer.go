package emulator

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"net/http"
	"sync"

	"github.com/golang-jwt/jwt/v5"

	testissuer "github.com/azshelter/azshelter/test/issuer"
)

const signingKeyID = "emulated"

// getSigningKey returns the RSA key that signs the tokens that azshelter itself verifies.
// Generating a key is slow, so all emulators in a process share one.
var getSigningKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic("emulator bug: " + err.Error())
	}
	return key
})

// Issuer returns the url of the emulated Entra ID issuer, for a policy. The issuer's audience is AppClientID.
func (a *Azure) Issuer() string { return a.tenantURL(TenantID) + "/v2.0" }

// Keys returns the issuer's public keys as a JWKS, for a policy's jwks key.
func Keys() string {
	return string(testissuer.EncodeJWKS(getSigningKey().Public(), signingKeyID))
}

// IssueAppToken returns the user's token for AppClientID, which the application can use in an on-behalf-of grant.
func (a *Azure) IssueAppToken() string { return a.tokens.issue(a.user, AppClientID).raw }

// Token returns the user's token for audience, as issued to the Azure CLI.
func (a *Azure) Token(audience string) string { return a.tokens.issue(a.user, audience).raw }

func serveKeys(w http.ResponseWriter, _ *http.Request) {
	writeResponse(w, http.StatusOK, json.RawMessage(Keys()))
}

func signForApplication(claims jwt.Claims) (string, error) {
	unsigned := jwt.NewWithClaims(jwt.SigningMethodRS256, claims)
	unsigned.Header["kid"] = signingKeyID
	return unsigned.SignedString(getSigningKey())
}
