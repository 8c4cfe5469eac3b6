package admission

import (
	"cmp"
	"maps"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/azshelter/azshelter/internal/auth"
)

const (
	// These apply to an authenticated caller at each service, unless its profile sets the limit.
	defaultCallsPerMinute     = 1200
	defaultConcurrentCommands = 16

	quotaEvictionInterval = time.Minute
)

// rateLimiter enforces callsPerMinute and concurrentCommands, so that one caller cannot slow the others.
// The zero value is ready to use.
type rateLimiter struct {
	mu               sync.Mutex // guards the fields below, and each quota
	quotas           map[quotaKey]*quota
	lastEvictionTime time.Time
}

type quotaKey struct{ service, callerID string }

type quota struct {
	// bucket has a burst of callsPerMinute, so a caller may make all of a minute's calls at once.
	bucket              *rate.Limiter
	runningCommandCount int
}

// resolveLimits returns the limits of principal's profile, or the defaults.
func resolveLimits(principal Principal) (callsPerMinute, concurrentCommands int) {
	limits := principal.Profile.Limits
	if principal.Caller == auth.Local {
		// The local user is the only caller.
		return cmp.Or(limits.CallsPerMinute, math.MaxInt32), cmp.Or(limits.ConcurrentCommands, math.MaxInt32)
	}
	return cmp.Or(limits.CallsPerMinute, defaultCallsPerMinute), cmp.Or(limits.ConcurrentCommands, defaultConcurrentCommands)
}

// acquire counts one call. If isCommand is set, it also returns release, which must be called when the command ends.
func (l *rateLimiter) acquire(service string, principal Principal, isCommand bool) (release func(), err error) {
	callsPerMinute, concurrentCommands := resolveLimits(principal)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.evictUnusedQuotas()
	q := l.getOrCreateQuota(quotaKey{service, principal.Caller.ID})
	if q.bucket == nil || q.bucket.Burst() != callsPerMinute {
		q.bucket = rate.NewLimiter(rate.Limit(callsPerMinute)/60, callsPerMinute)
	}
	if isCommand && q.runningCommandCount >= concurrentCommands {
		return nil, codeRateLimited.RetryAfterf(time.Second,
			"You have %d commands running, which is the limit of your profile (concurrentCommands).", q.runningCommandCount)
	}
	if !q.bucket.Allow() {
		retryDelay := time.Duration((1 - q.bucket.Tokens()) / float64(q.bucket.Limit()) * float64(time.Second))
		return nil, codeRateLimited.RetryAfterf(max(retryDelay, time.Millisecond),
			"You are over %d calls a minute, which is the limit of your profile (callsPerMinute).", callsPerMinute)
	}
	if !isCommand {
		return nil, nil
	}
	q.runningCommandCount++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		q.runningCommandCount--
	}, nil
}

// evictUnusedQuotas deletes the quotas that have a full bucket and no running command, at most once in
// quotaEvictionInterval. l.mu must be held.
func (l *rateLimiter) evictUnusedQuotas() {
	if time.Since(l.lastEvictionTime) <= quotaEvictionInterval {
		return
	}
	l.lastEvictionTime = time.Now()
	maps.DeleteFunc(l.quotas, func(_ quotaKey, q *quota) bool {
		return q.runningCommandCount == 0 && q.bucket.Tokens() >= float64(q.bucket.Burst())
	})
}

// getOrCreateQuota requires l.mu to be held.
func (l *rateLimiter) getOrCreateQuota(key quotaKey) *quota {
	if l.quotas == nil {
		l.quotas = map[quotaKey]*quota{}
	}
	if l.quotas[key] == nil {
		l.quotas[key] = &quota{}
	}
	return l.quotas[key]
}
