package tokencache

import (
	"context"
	"errors"
	"io"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/azshelter/azshelter/internal/panics"
)

// newCountingCache returns a cache whose tokens are "1", "2" and so on. Each takes a second and is valid for an hour.
func newCountingCache() *Cache {
	var fetchCount atomic.Int32
	return &Cache{MinTokenTTL: 5 * time.Minute, Fetch: func(ctx context.Context, _ string) (azcore.AccessToken, error) {
		token := strconv.Itoa(int(fetchCount.Add(1)))
		select {
		case <-time.After(time.Second):
			return azcore.AccessToken{Token: token, ExpiresOn: time.Now().Add(time.Hour)}, nil
		case <-ctx.Done():
			return azcore.AccessToken{}, ctx.Err()
		}
	}}
}

func assertToken(t *testing.T, cache *Cache, key, expected string) {
	t.Helper()
	actual, err := cache.Get(t.Context(), key)
	if actual != expected || err != nil {
		t.Errorf("Get(%q) = %q, %v, expected %q", key, actual, err, expected)
	}
}

func TestGet_ConcurrentCallsShareOneFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := newCountingCache()
		var calls sync.WaitGroup
		for range 10 {
			calls.Go(func() { assertToken(t, cache, "a", "1") })
		}
		calls.Wait()
		assertToken(t, cache, "b", "2")
	})
}

func TestGet_ReplacesTokenNearExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := newCountingCache()
		assertToken(t, cache, "a", "1")
		time.Sleep(54 * time.Minute)
		assertToken(t, cache, "a", "1")
		time.Sleep(2 * time.Minute)
		assertToken(t, cache, "a", "2")
	})
}

func TestRefreshAndDelete_ReplaceValidToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := newCountingCache()
		assertToken(t, cache, "a", "1")
		if _, err := cache.Refresh(t.Context(), "a"); err != nil {
			t.Fatal(err)
		}
		assertToken(t, cache, "a", "2")
		cache.Delete("a")
		assertToken(t, cache, "a", "3")
	})
}

func TestGet_CancelledCallDoesNotFailOtherCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := newCountingCache()
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		var calls sync.WaitGroup
		calls.Go(func() {
			if _, err := cache.Get(ctx, "a"); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("Get() = %v, expected the context's error", err)
			}
		})
		synctest.Wait()
		assertToken(t, cache, "a", "2")
		calls.Wait()
	})
}

func TestGet_CachesErrorForErrorTTL(t *testing.T) {
	for errorTTL, expectedFetchCount := range map[time.Duration]int{0: 3, time.Minute: 2} {
		synctest.Test(t, func(t *testing.T) {
			fetchCount := 0
			cache := &Cache{ErrorTTL: errorTTL, Fetch: func(context.Context, string) (azcore.AccessToken, error) {
				fetchCount++
				return azcore.AccessToken{}, io.EOF
			}}
			for range 3 {
				if _, err := cache.Get(t.Context(), "a"); !errors.Is(err, io.EOF) {
					t.Errorf("Get() = %v, expected the error of Fetch", err)
				}
				time.Sleep(40 * time.Second)
			}
			if fetchCount != expectedFetchCount {
				t.Errorf("ErrorTTL %s: %d fetches, expected %d", errorTTL, fetchCount, expectedFetchCount)
			}
		})
	}
}

func TestGet_RecoversPanicInFetch(t *testing.T) {
	cache := &Cache{Fetch: func(context.Context, string) (azcore.AccessToken, error) { panic("test") }}
	if _, err := cache.Get(t.Context(), "a"); !errors.Is(err, panics.ErrPanicked) {
		t.Errorf("Get() = %v, expected ErrPanicked", err)
	}
}
