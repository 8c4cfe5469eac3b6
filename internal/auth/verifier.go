package auth

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"
)

const (
	maxTokenBytes       = 32 << 10
	maxCachedTokenCount = 20_000
)

var (
	// ErrNoToken means that the request has no credentials.
	ErrNoToken = errors.New("the request has no bearer token")
	// ErrJWKSUnavailable means that the token may be valid, but cannot be verified now.
	ErrJWKSUnavailable = errors.New("the keys of the token's issuer cannot be fetched")
)

// Verifier verifies tokens against the issuers and API keys of one policy. It is safe for concurrent use.
// Its errors contain no part of the token, so they can be returned to the caller.
type Verifier struct {
	issuers          []trustedIssuer
	callersByKeyHash map[string]*Caller

	mu         sync.Mutex               // guards tokenCache
	tokenCache map[string]verifiedToken // by HashToken
}

type trustedIssuer struct {
	Issuer
	urls      []string
	audiences []string
	jwks      *jwksSource
}

// verifiedToken caches a signature check. It is valid until expiry, and only while jwks still returns keys.
type verifiedToken struct {
	caller *Caller
	expiry time.Time
	jwks   *jwksSource
	keys   *keySet
}

// NewVerifier makes no network request. It reuses the key sets that previous, which may be nil, has fetched, so that
// callers can still authenticate if the policy is reloaded during an issuer outage.
func NewVerifier(issuers []Issuer, apiKeys []APIKey, previous *Verifier, log *slog.Logger) *Verifier {
	v := &Verifier{callersByKeyHash: map[string]*Caller{}, tokenCache: map[string]verifiedToken{}}
	for _, key := range apiKeys {
		v.callersByKeyHash[key.SHA256] = key.buildCaller()
	}
	for _, issuer := range issuers {
		jwks := previous.findJWKSSource(issuer)
		if jwks == nil {
			jwks = newJWKSSource(issuer, log)
		}
		v.issuers = append(v.issuers, trustedIssuer{issuer, issuer.IssuerURLs(), issuer.listAudiences(), jwks})
	}
	return v
}

// findJWKSSource returns the source of an issuer with the same URL and static keys, or nil. v may be nil.
func (v *Verifier) findJWKSSource(issuer Issuer) *jwksSource {
	if v == nil {
		return nil
	}
	for _, trusted := range slices.Backward(v.issuers) {
		if trusted.URL == issuer.URL && trusted.JWKS == issuer.JWKS {
			return trusted.jwks
		}
	}
	return nil
}

// Verify returns the caller that a bearer token identifies. It blocks only while it fetches an issuer's keys.
func (v *Verifier) Verify(ctx context.Context, token string) (*Caller, error) {
	if token == "" {
		return nil, ErrNoToken
	}
	if len(token) > maxTokenBytes {
		return nil, errors.New("the token is over the limit of 32 KiB")
	}
	hash := HashToken(token)
	if caller := v.callersByKeyHash[hash]; caller != nil {
		return caller, nil
	}
	v.mu.Lock()
	cached, isCached := v.tokenCache[hash]
	v.mu.Unlock()
	if isCached && time.Now().Before(cached.expiry) && cached.jwks.getCached() == cached.keys {
		return cached.caller, nil
	}

	verified, err := v.verifyJWT(ctx, token)
	if err != nil {
		return nil, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.tokenCache) >= maxCachedTokenCount {
		clear(v.tokenCache)
	}
	v.tokenCache[hash] = verified
	return verified.caller, nil
}

func (v *Verifier) verifyJWT(ctx context.Context, token string) (verifiedToken, error) {
	claims, err := parseUnverifiedClaims(token)
	if err != nil {
		return verifiedToken{}, err
	}
	issuer, err := v.findIssuer(claims)
	if err != nil {
		return verifiedToken{}, err
	}
	if err := claims.validateTimes(); err != nil {
		return verifiedToken{}, err
	}
	keys, err := issuer.verifySignature(ctx, token)
	if err != nil {
		return verifiedToken{}, err
	}
	caller, err := claims.buildCaller(issuer.Issuer)
	return verifiedToken{caller: caller, expiry: claims.ExpiresAt.Add(clockSkew), jwks: issuer.jwks, keys: keys}, err
}

// findIssuer returns the issuer that matches the iss and aud claims.
func (v *Verifier) findIssuer(claims *tokenClaims) (trustedIssuer, error) {
	err := errors.New("the token's issuer is not in the policy")
	for _, issuer := range v.issuers {
		if !slices.Contains(issuer.urls, claims.Issuer) {
			continue
		}
		if hasCommonElement(issuer.audiences, claims.Audience) {
			return issuer, nil
		}
		err = errors.New("the token's audience is not this service")
	}
	return trustedIssuer{}, err
}

// verifySignature returns the key set that verifies token. It refreshes the keys if the cached ones do not.
func (i trustedIssuer) verifySignature(ctx context.Context, token string) (*keySet, error) {
	if keys := i.jwks.getCached(); keys.hasSigned(token) {
		return keys, nil
	}
	keys, err := i.jwks.getRefreshed(ctx)
	if err != nil {
		return nil, err
	}
	if !keys.hasSigned(token) {
		return nil, errors.New("the token's signature matches none of its issuer's keys")
	}
	return keys, nil
}
