package auth_test

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-cmp/cmp"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/test/issuer"
)

const (
	tenant   = "11111111-1111-1111-1111-111111111111"
	clientID = "22222222-2222-2222-2222-222222222222"
	objectID = "33333333-3333-3333-3333-333333333333"
)

func startIssuer(t *testing.T, name string) (*issuer.Issuer, auth.Issuer) {
	server := issuer.Start()
	t.Cleanup(server.Close)
	return server, auth.Issuer{Name: name, URL: server.URL, Audience: issuer.Audience}
}

func newVerifier(previous *auth.Verifier, issuers ...auth.Issuer) *auth.Verifier {
	apiKeys := []auth.APIKey{{Name: "ci", SHA256: auth.HashToken("the key")}}
	return auth.NewVerifier(issuers, apiKeys, previous, slog.New(slog.DiscardHandler))
}

func assertCaller(t *testing.T, verifier *auth.Verifier, token, name string) *auth.Caller {
	t.Helper()
	caller, err := verifier.Verify(t.Context(), token)
	if err != nil || caller.Name != name {
		t.Fatalf("expected %s, got %+v, %v", name, caller, err)
	}
	return caller
}

func TestVerify_RejectsInvalidTokenWithCause(t *testing.T) {
	cluster, entry := startIssuer(t, "cluster")
	other, otherEntry := startIssuer(t, "other")
	verifier := newVerifier(nil, entry, otherEntry)
	validClaims := issuer.Claims{"iss": cluster.URL, "aud": issuer.Audience, "sub": "x", "exp": time.Now().Add(time.Hour).Unix()}
	unsignedToken, _ := jwt.NewWithClaims(jwt.SigningMethodNone, validClaims).SignedString(jwt.UnsafeAllowNoneSignatureType)
	hmacToken, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, validClaims).SignedString([]byte("secret"))
	for token, cause := range map[string]string{
		"":                          "no bearer token",
		auth.HashToken("the key"):   "neither a known API key",
		"a.b.c":                     "malformed",
		strings.Repeat("x", 33<<10): "over the limit",
		unsignedToken:               "algorithm",
		hmacToken:                   "algorithm",
		cluster.Token("", nil):      "no subject",
		cluster.Token("x", issuer.Claims{"iss": "https://example.com"}):            "issuer is not in the policy",
		cluster.Token("x", issuer.Claims{"aud": "another"}):                        "audience",
		cluster.Token("x", issuer.Claims{"exp": time.Now().Unix() - 60}):           "expired",
		cluster.Token("x", issuer.Claims{"exp": nil}):                              "no expiry",
		cluster.Token("x", issuer.Claims{"nbf": time.Now().Add(time.Hour).Unix()}): "not valid yet",
		other.Token("x", issuer.Claims{"iss": cluster.URL}):                        "signature",
	} {
		if caller, err := verifier.Verify(t.Context(), token); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("expected %q, got %+v, %v", cause, caller, err)
		}
	}
	assertCaller(t, verifier, "the key", "key:ci")
}

func TestVerify_SeparatesSubjectsAndRolesByIssuer(t *testing.T) {
	first, firstEntry := startIssuer(t, "first")
	second, secondEntry := startIssuer(t, "second")
	verifier := newVerifier(nil, firstEntry, secondEntry)
	account := "system:serviceaccount:jobs:builder"
	listClaims := issuer.Claims{"aud": []string{"x", issuer.Audience}, "roles": []string{"sre"}}
	firstCaller := assertCaller(t, verifier, first.Token(account, listClaims), "first:"+account)
	secondCaller := assertCaller(t, verifier, second.Token(account, issuer.Claims{"roles": "sre"}), "second:"+account)
	if firstCaller.ID == secondCaller.ID || firstCaller.Roles[0] != "first:sre" || secondCaller.Roles[0] != "second:sre" {
		t.Errorf("got %+v and %+v", firstCaller, secondCaller)
	}
}

func TestVerify_MapsBothEntraTokenVersionsToOneCaller(t *testing.T) {
	server, _ := startIssuer(t, "")
	entra := auth.Issuer{Name: "entra", URL: server.URL + "/" + tenant + "/v2.0", Audience: clientID}
	verifier := newVerifier(nil, entra)
	buildToken := func(subject, issuerURL, audience, tenant string) string {
		return server.Token(subject, issuer.Claims{"iss": issuerURL, "aud": audience, "tid": tenant, "oid": objectID, "scp": "use"})
	}
	v1URL := "https://sts.windows.net/" + tenant + "/"
	firstCaller := assertCaller(t, verifier, buildToken("a", v1URL, "api://"+clientID, tenant), "entra:"+objectID)
	secondCaller := assertCaller(t, verifier, buildToken("b", entra.URL, clientID, tenant), "entra:"+objectID)
	if diff := cmp.Diff(firstCaller, secondCaller); diff != "" || !firstCaller.IsDelegated || firstCaller.AzureUser != objectID {
		t.Errorf("got %+v\n%s", firstCaller, diff)
	}
	_, err := verifier.Verify(t.Context(), buildToken("a", entra.URL, clientID, clientID))
	if err == nil || !strings.Contains(err.Error(), "another tenant") {
		t.Errorf("another tenant's token gave %v", err)
	}
}

func TestVerify_FollowsKeyRotationWithRateLimit(t *testing.T) {
	server, entry := startIssuer(t, "cluster")
	verifier := newVerifier(nil, entry)
	oldToken := server.Token("x", nil)
	assertCaller(t, verifier, oldToken, "cluster:x")
	server.Rotate()
	assertCaller(t, verifier, server.Token("x", nil), "cluster:x")
	for range 100 {
		if _, err := verifier.Verify(t.Context(), oldToken); err == nil {
			t.Fatal("a removed key still authenticates callers")
		}
	}
	if fetchCount := server.FetchCount.Load(); fetchCount > 20 {
		t.Errorf("invalid tokens made %d requests to the issuer", fetchCount)
	}
}

func TestVerify_UsesCachedKeysAfterReloadDuringIssuerOutage(t *testing.T) {
	cached, cachedEntry := startIssuer(t, "cached")
	uncached, uncachedEntry := startIssuer(t, "uncached")
	before := newVerifier(nil, cachedEntry, uncachedEntry)
	assertCaller(t, before, cached.Token("x", nil), "cached:x")
	cached.IsUnavailable.Store(true)
	uncached.IsUnavailable.Store(true)

	reloaded := newVerifier(before, cachedEntry, uncachedEntry)
	if _, err := reloaded.Verify(t.Context(), uncached.Token("x", nil)); !errors.Is(err, auth.ErrJWKSUnavailable) {
		t.Errorf("got %v", err)
	}
	assertCaller(t, reloaded, cached.Token("y", nil), "cached:y")
	assertCaller(t, reloaded, "the key", "key:ci")
	uncached.IsUnavailable.Store(false)
	assertCaller(t, reloaded, uncached.Token("x", nil), "uncached:x")
}
