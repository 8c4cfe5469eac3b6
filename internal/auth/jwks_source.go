package auth

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

const (
	// A key that the issuer has removed is accepted for jwksTTL, and until the refresh that the next call starts.
	jwksTTL = 5 * time.Minute
	// These limit the refreshes that forged tokens can cause.
	refreshInterval   = 5 * time.Second
	refreshBurstCount = 5
)

// jwksSource decides when one issuer's key set is fetched. It fetches only on demand, so it has no goroutine to stop.
//
// keyfunc's own HTTP client does not fit. It fetches in its constructor, has no OpenID Connect discovery, refreshes
// only for an unknown kid or from a permanent goroutine, and reports an issuer outage as an unknown key.
type jwksSource struct {
	issuerURL string
	log       *slog.Logger
	// isStatic is set if the policy's jwks key supplies the keys.
	isStatic bool

	latest           atomic.Pointer[fetchedKeySet]
	hasRefreshFailed atomic.Bool
	refreshGroup     singleflight.Group
	refreshLimiter   *rate.Limiter
}

type fetchedKeySet struct {
	keys      *keySet
	fetchTime time.Time
}

func newJWKSSource(issuer Issuer, log *slog.Logger) *jwksSource {
	s := &jwksSource{
		issuerURL:      issuer.IssuerURLs()[0],
		log:            log,
		isStatic:       issuer.JWKS != "",
		refreshLimiter: rate.NewLimiter(rate.Every(refreshInterval), refreshBurstCount),
	}
	keys, err := parseJWKS([]byte(issuer.JWKS))
	if err != nil {
		keys = &keySet{} // JWKS is empty; Issuer.Validate rejects any other error.
	}
	s.latest.Store(&fetchedKeySet{keys: keys})
	return s
}

// getCached returns the cached keys without blocking. If they are older than jwksTTL, it also starts a refresh.
func (s *jwksSource) getCached() *keySet {
	latest := s.latest.Load()
	if !s.isStatic && time.Since(latest.fetchTime) > jwksTTL {
		s.startRefresh()
	}
	return latest.keys
}

// getRefreshed waits for a refresh, if the rate limit allows one, and returns the keys. It returns
// ErrJWKSUnavailable if the latest refresh failed or ctx is done.
func (s *jwksSource) getRefreshed(ctx context.Context) (*keySet, error) {
	if !s.isStatic {
		select {
		case <-s.startRefresh():
		case <-ctx.Done():
			return nil, ErrJWKSUnavailable
		}
	}
	if s.hasRefreshFailed.Load() {
		return nil, ErrJWKSUnavailable
	}
	return s.latest.Load().keys, nil
}

func (s *jwksSource) startRefresh() <-chan singleflight.Result {
	return s.refreshGroup.DoChan("", func() (any, error) {
		if s.refreshLimiter.Allow() {
			s.refresh()
		}
		return nil, nil
	})
}

func (s *jwksSource) refresh() {
	keys, err := fetchJWKS(s.issuerURL)
	s.hasRefreshFailed.Store(err != nil)
	if err != nil {
		s.log.Warn("fetching an issuer's JWKS failed; the cached keys stay in use", "issuer", s.issuerURL, "cause", err)
		return
	}
	s.latest.Store(&fetchedKeySet{keys: keys, fetchTime: time.Now()})
}
