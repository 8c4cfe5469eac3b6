package auth_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"go.uber.org/goleak"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/test/issuer"
)

// staticIssuerURL is never fetched, because its issuer has a static JWKS.
const staticIssuerURL = "https://127.0.0.1:1"

func newStaticIssuer(keys ...string) auth.Issuer {
	jwks := `{"keys":[` + strings.Join(keys, ",") + `]}`
	return auth.Issuer{Name: "static", URL: staticIssuerURL, Audience: issuer.Audience, JWKS: jwks}
}

// encodeJWK returns the public key of signer, with the kid "k".
func encodeJWK(signer crypto.Signer) string {
	document := issuer.EncodeJWKS(signer.Public(), "k")
	return string(bytes.TrimSuffix(bytes.TrimPrefix(document, []byte(`{"keys":[`)), []byte(`]}`)))
}

func signToken(t *testing.T, method jwt.SigningMethod, key crypto.Signer, header map[string]any) string {
	t.Helper()
	claims := issuer.Claims{"iss": staticIssuerURL, "aud": issuer.Audience, "sub": "x", "exp": time.Now().Unix() + 3600}
	token := jwt.NewWithClaims(method, claims)
	maps.Copy(token.Header, header)
	signed, err := token.SignedString(key)
	if err != nil {
		t.Fatal(err)
	}
	return signed
}

func TestVerify_AcceptsEachAlgorithmWhenKeysShareKeyID(t *testing.T) {
	rsaKey, rsaErr := rsa.GenerateKey(rand.Reader, 2048)
	p256Key, p256Err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	p384Key, p384Err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	p521Key, p521Err := ecdsa.GenerateKey(elliptic.P521(), rand.Reader)
	_, edKey, edErr := ed25519.GenerateKey(nil)
	if err := errors.Join(rsaErr, p256Err, p384Err, p521Err, edErr); err != nil {
		t.Fatal(err)
	}
	verifier := newVerifier(nil, newStaticIssuer(`{"kty":"unknown"}`, `{"kty":"RSA","n":1}`,
		encodeJWK(rsaKey), encodeJWK(p256Key), encodeJWK(p384Key), encodeJWK(p521Key), encodeJWK(edKey)))
	for algorithm, key := range map[string]crypto.Signer{
		"RS256": rsaKey, "RS384": rsaKey, "RS512": rsaKey, "PS256": rsaKey, "PS384": rsaKey, "PS512": rsaKey,
		"ES256": p256Key, "ES384": p384Key, "ES512": p521Key, "EdDSA": edKey,
	} {
		for _, header := range []map[string]any{{"kid": "k"}, {"kid": ""}, nil} {
			assertCaller(t, verifier, signToken(t, jwt.GetSigningMethod(algorithm), key, header), "static:x")
		}
	}
}

func TestVerify_RejectsHeaderThatDoesNotMatchKey(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	verifier := newVerifier(nil, newStaticIssuer(`{"alg":"RS256",`+encodeJWK(key)[1:]))
	assertCaller(t, verifier, signToken(t, jwt.SigningMethodRS256, key, nil), "static:x")
	for name, token := range map[string]string{
		"other alg": signToken(t, jwt.SigningMethodPS256, key, map[string]any{"kid": "k"}),
		"other kid": signToken(t, jwt.SigningMethodRS256, key, map[string]any{"kid": "other"}),
		"crit":      signToken(t, jwt.SigningMethodRS256, key, map[string]any{"crit": []string{"x"}, "x": 1}),
	} {
		if _, err := verifier.Verify(t.Context(), token); err == nil || errors.Is(err, auth.ErrJWKSUnavailable) {
			t.Errorf("%s: got %v, expected a rejection", name, err)
		}
	}
}

func TestIssuerValidate_RejectsJWKSWithoutPublicSigningKey(t *testing.T) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	publicJWK := encodeJWK(key)
	if err := newStaticIssuer(publicJWK).Validate(); err != nil {
		t.Fatal(err)
	}
	for name, jwk := range map[string]string{
		"symmetric":  `{"kty":"oct","k":"c2VjcmV0"}`,
		"private":    fmt.Sprintf(`{"d":%q,%s`, base64.RawURLEncoding.EncodeToString(key.Seed()), publicJWK[1:]),
		"encryption": strings.Replace(publicJWK, `"use":"sig"`, `"use":"enc"`, 1),
	} {
		if newStaticIssuer(jwk).Validate() == nil {
			t.Errorf("the %s key was accepted", name)
		}
	}
}

func TestVerify_MatchesClaimNamesExactly(t *testing.T) {
	server, entry := startIssuer(t, "cluster")
	token := server.Token("x", issuer.Claims{"Roles": "admin", "suB": "other", "\u017fub": "other"})
	if caller := assertCaller(t, newVerifier(nil, entry), token, "cluster:x"); caller.Roles != nil {
		t.Errorf("got the roles %q from a custom claim", caller.Roles)
	}
}

func TestNewVerifier_MakesNoRequestAndLeaksNoGoroutine(t *testing.T) {
	server, entry := startIssuer(t, "cluster")
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	verifier := newVerifier(nil, entry)
	if fetchCount := server.FetchCount.Load(); fetchCount != 0 {
		t.Errorf("NewVerifier made %d JWKS requests", fetchCount)
	}
	assertCaller(t, verifier, server.Token("x", nil), "cluster:x")
	newVerifier(verifier) // A reload that removes the issuer.
}
