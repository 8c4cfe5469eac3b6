// Package issuer is an OpenID Connect issuer on loopback, for tests and benchmarks.
package issuer

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"
)

// Audience is the default aud claim of a token.
const Audience = "azshelter"

// Claims are the claims of a JWT.
type Claims = jwt.MapClaims

// Issuer serves a discovery document below URL and below any path of URL. It must be closed.
type Issuer struct {
	*httptest.Server
	// IsUnavailable makes every request fail with status 502.
	IsUnavailable atomic.Bool
	// FetchCount counts the JWKS requests.
	FetchCount atomic.Int64

	key atomic.Pointer[signingKey]
}

type signingKey struct {
	id         string
	privateKey *rsa.PrivateKey
}

// Start returns a running issuer with one signing key.
func Start() *Issuer {
	i := &Issuer{}
	i.Rotate()
	i.Server = httptest.NewServer(http.HandlerFunc(i.handleRequest))
	return i
}

func (i *Issuer) handleRequest(w http.ResponseWriter, r *http.Request) {
	issuerPath, isDiscovery := strings.CutSuffix(r.URL.Path, "/.well-known/openid-configuration")
	switch {
	case i.IsUnavailable.Load():
		w.WriteHeader(http.StatusBadGateway)
	case isDiscovery:
		_ = json.NewEncoder(w).Encode(map[string]string{"issuer": i.URL + issuerPath, "jwks_uri": i.URL + "/keys"})
	default:
		i.FetchCount.Add(1)
		key := i.key.Load()
		_, _ = w.Write(EncodeJWKS(key.privateKey.Public(), key.id))
	}
}

// EncodeJWKS returns a JSON Web Key Set with one signing key. It panics if the type of publicKey is not supported.
func EncodeJWKS(publicKey crypto.PublicKey, keyID string) []byte {
	metadata := jwkset.JWKMetadataOptions{KID: keyID, USE: jwkset.UseSig}
	key, err := jwkset.NewJWKFromKey(publicKey, jwkset.JWKOptions{Metadata: metadata})
	if err != nil {
		panic(err)
	}
	document, err := json.Marshal(jwkset.JWKSMarshal{Keys: []jwkset.JWKMarshal{key.Marshal()}})
	if err != nil {
		panic(err)
	}
	return document
}

// Rotate replaces the signing key, and removes the previous key from the JWKS.
func (i *Issuer) Rotate() {
	privateKey, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	i.key.Store(&signingKey{id: rand.Text(), privateKey: privateKey})
}

// Token returns a JWT for subject that is valid for one hour. extraClaims add to the default claims or replace them.
func (i *Issuer) Token(subject string, extraClaims Claims) string {
	claims := Claims{"iss": i.URL, "aud": Audience, "sub": subject, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, extraClaims)
	key := i.key.Load()
	token := jwt.NewWithClaims(jwt.SigningMethodRS256, claims)
	token.Header["kid"] = key.id
	signed, err := token.SignedString(key.privateKey)
	if err != nil {
		panic(err)
	}
	return signed
}
