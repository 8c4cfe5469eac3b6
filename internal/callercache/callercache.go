// Package callercache stores one reference-counted value for each caller and evicts idle values, so that a service's
// resource usage is proportional to its active callers.
package callercache

import (
	"sync"
	"time"
)

const sweepInterval = 5 * time.Second

// Value is a service's state for one caller.
type Value interface {
	// ReleaseIdle is called every 5 seconds while the value is unreferenced, with the time since its last release.
	// It frees idle resources and reports whether to evict the value. The cache's lock is held, so it must not block.
	ReleaseIdle(idleTime time.Duration) (shouldEvict bool)
	// Close is called once, after eviction, without the cache's lock.
	Close()
}

// Cache maps caller IDs to values. It is safe for concurrent use.
type Cache[V Value] struct {
	stop    chan struct{}
	sweeper sync.WaitGroup

	mu      sync.Mutex // guards entries, and each entry
	entries map[string]*entry[V]
}

type entry[V Value] struct {
	value    V
	refCount int
	lastUsed time.Time
}

// New returns an empty cache, which must be closed.
func New[V Value]() *Cache[V] {
	c := &Cache[V]{entries: map[string]*entry[V]{}, stop: make(chan struct{})}
	c.sweeper.Go(c.runSweeper)
	return c
}

func (c *Cache[V]) runSweeper() {
	releaseIdle := func(e *entry[V]) bool { return e.refCount == 0 && e.value.ReleaseIdle(time.Since(e.lastUsed)) }
	ticks := time.Tick(sweepInterval)
	for {
		select {
		case <-c.stop:
			return
		case <-ticks:
			for _, value := range c.removeEntries(releaseIdle) {
				value.Close()
			}
		}
	}
}

// Acquire returns the value for callerID and prevents its eviction until release is called. On a cache miss it calls
// newValue with c.mu held, so newValue must not block.
func (c *Cache[V]) Acquire(callerID string, newValue func() V) (value V, release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[callerID]
	if e == nil {
		e = &entry[V]{value: newValue()}
		c.entries[callerID] = e
	}
	e.refCount++
	return e.value, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		e.refCount--
		e.lastUsed = time.Now()
	}
}

// EvictOldest closes the least recently used value that is unreferenced and that canEvict accepts. It reports whether
// there was one. canEvict is called with c.mu held, so it must not block.
func (c *Cache[V]) EvictOldest(canEvict func(V) bool) bool {
	c.mu.Lock()
	var oldest *entry[V]
	var oldestID string
	for callerID, e := range c.entries {
		if e.refCount == 0 && (oldest == nil || e.lastUsed.Before(oldest.lastUsed)) && canEvict(e.value) {
			oldest = e
			oldestID = callerID
		}
	}
	if oldest == nil {
		c.mu.Unlock()
		return false
	}
	delete(c.entries, oldestID)
	c.mu.Unlock()
	oldest.value.Close()
	return true
}

// Len returns the number of values.
func (c *Cache[V]) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.entries)
}

// Close closes all values concurrently, including referenced ones. Call it once, and do not call Acquire afterwards.
func (c *Cache[V]) Close() {
	close(c.stop)
	c.sweeper.Wait()
	var closers sync.WaitGroup
	for _, value := range c.removeEntries(func(*entry[V]) bool { return true }) {
		closers.Go(value.Close)
	}
	closers.Wait()
}

// removeEntries returns the values of the entries that it removed. The caller closes them.
func (c *Cache[V]) removeEntries(shouldRemove func(*entry[V]) bool) (removed []V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for callerID, e := range c.entries {
		if shouldRemove(e) {
			removed = append(removed, e.value)
			delete(c.entries, callerID)
		}
	}
	return removed
}
