// Package tokencache caches access tokens, because a credential may start an az process for every token.
// Concurrent requests for one key share one fetch.
package tokencache

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"golang.org/x/sync/singleflight"

	"github.com/azshelter/azshelter/internal/panics"
)

const fetchTimeout = time.Minute

// Cache maps a key, such as an audience, to a token. It is safe for concurrent use, and must not be copied.
type Cache struct {
	// Fetch obtains a new token. A panic in it becomes [panics.ErrPanicked].
	Fetch func(ctx context.Context, key string) (azcore.AccessToken, error)
	// MinTokenTTL is the remaining lifetime below which Get replaces a token.
	MinTokenTTL time.Duration
	// ErrorTTL is how long Get returns an error of Fetch without calling it again. If it is 0, errors are not cached.
	ErrorTTL time.Duration

	entries sync.Map // key → entry
	// Refresh has its own group, because a singleflight call of Get may return the token that was just rejected.
	getGroup, refreshGroup singleflight.Group
}

// entry is a result of Fetch.
type entry struct {
	token      string
	err        error
	staleAfter time.Time
	// isCancelled is set if Fetch failed after the context of the call that started it was done.
	isCancelled bool
}

// Get returns the cached token for key, or fetches one. If ctx is done first, it returns ctx.Err().
func (c *Cache) Get(ctx context.Context, key string) (string, error) {
	if cached, ok := c.lookUp(key); ok {
		return cached.token, cached.err
	}
	return shareFetch(ctx, &c.getGroup, key, func() entry {
		// Another singleflight call may have finished since the first lookup.
		if cached, ok := c.lookUp(key); ok {
			return cached
		}
		return c.fetchAndStore(ctx, key)
	})
}

// Refresh is Get without the cache lookup, for use after a server has rejected the cached token.
func (c *Cache) Refresh(ctx context.Context, key string) (string, error) {
	return shareFetch(ctx, &c.refreshGroup, key, func() entry { return c.fetchAndStore(ctx, key) })
}

// Delete evicts the token for key.
func (c *Cache) Delete(key string) { c.entries.Delete(key) }

func (c *Cache) lookUp(key string) (entry, bool) {
	value, _ := c.entries.Load(key)
	cached, _ := value.(entry)
	return cached, time.Now().Before(cached.staleAfter)
}

func (c *Cache) fetchAndStore(ctx context.Context, key string) entry {
	token, err := c.callFetch(ctx, key)
	if err == nil {
		result := entry{token: token.Token, staleAfter: token.ExpiresOn.Add(-c.MinTokenTTL)}
		c.entries.Store(key, result)
		return result
	}
	result := entry{err: err, staleAfter: time.Now().Add(c.ErrorTTL), isCancelled: ctx.Err() != nil}
	if c.ErrorTTL > 0 && !result.isCancelled {
		c.entries.Store(key, result)
	}
	return result
}

func (c *Cache) callFetch(ctx context.Context, key string) (_ azcore.AccessToken, err error) {
	// A panic on the goroutine of singleflight's DoChan would terminate the process.
	defer panics.Recover(slog.Default(), &err)
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	return c.Fetch(ctx, key)
}

// shareFetch waits for the singleflight call for key, or starts one with fetch. That call uses the context of
// the call that started it, so the other calls start a new one if that call is cancelled.
func shareFetch(ctx context.Context, group *singleflight.Group, key string, fetch func() entry) (string, error) {
	for ctx.Err() == nil {
		select {
		case result := <-group.DoChan(key, func() (any, error) { return fetch(), nil }):
			fetched := result.Val.(entry)
			if !fetched.isCancelled {
				return fetched.token, fetched.err
			}
		case <-ctx.Done():
		}
	}
	return "", ctx.Err()
}
