package callercache_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/azshelter/azshelter/internal/callercache"
)

type closeRecorder struct {
	id        string
	closedIDs chan<- string
}

func (closeRecorder) ReleaseIdle(time.Duration) bool { return false }

func (r closeRecorder) Close() { r.closedIDs <- r.id }

func TestEvictOldest_ClosesIdleValuesInOrderOfLastUse(t *testing.T) {
	closedIDs := make(chan string, 4)
	cache := callercache.New[closeRecorder]()
	defer cache.Close()
	for _, id := range []string{"referenced", "excluded", "reused", "oldest", "reused"} {
		_, release := cache.Acquire(id, func() closeRecorder { return closeRecorder{id, closedIDs} })
		if id != "referenced" {
			release()
		}
		time.Sleep(time.Millisecond) // Distinct timestamps.
	}
	for _, expected := range []bool{true, true, false} {
		actual := cache.EvictOldest(func(r closeRecorder) bool { return r.id != "excluded" })
		if actual != expected {
			t.Errorf("EvictOldest returned %v, expected %v", actual, expected)
		}
	}
	if len(closedIDs) != 2 || cache.Len() != 2 {
		t.Fatalf("%d values were closed and %d remain, expected 2 of each", len(closedIDs), cache.Len())
	}
	order := []string{<-closedIDs, <-closedIDs}
	if !slices.Equal(order, []string{"oldest", "reused"}) {
		t.Errorf("values were closed in the order %v", order)
	}
}

// idleValue requests eviction after idleTimeout.
type idleValue struct{ closeCount atomic.Int64 }

const idleTimeout = time.Minute

func newIdleValue() *idleValue { return &idleValue{} }

func (*idleValue) ReleaseIdle(idleTime time.Duration) bool { return idleTime >= idleTimeout }

func (v *idleValue) Close() { v.closeCount.Add(1) }

func TestSweep_EvictsOnlyAfterLastReleaseAndIdleTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := callercache.New[*idleValue]()
		defer cache.Close()
		value, releaseFirst := cache.Acquire("a", newIdleValue)
		secondValue, releaseSecond := cache.Acquire("a", newIdleValue)
		if value != secondValue {
			t.Fatal("one caller got two values")
		}
		assertCloseCountAfter := func(delay time.Duration, expected int64) {
			t.Helper()
			time.Sleep(delay)
			synctest.Wait()
			if actual := value.closeCount.Load(); actual != expected || int64(cache.Len()) != 1-expected {
				t.Fatalf("Close was called %d times and Len is %d, expected %d calls", actual, cache.Len(), expected)
			}
		}
		releaseFirst()
		assertCloseCountAfter(2*idleTimeout, 0)
		releaseSecond()
		assertCloseCountAfter(idleTimeout/2, 0)
		assertCloseCountAfter(idleTimeout, 1)
		if newValue, _ := cache.Acquire("a", newIdleValue); newValue == value {
			t.Error("Acquire returned a closed value")
		}
	})
}

func TestClose_ClosesReferencedValues(t *testing.T) {
	cache := callercache.New[*idleValue]()
	value, release := cache.Acquire("a", newIdleValue)
	cache.Close()
	release()
	if count := value.closeCount.Load(); count != 1 {
		t.Errorf("Close was called %d times, expected 1", count)
	}
}
