package jobs

import "slices"

// The limits on stored output. Slice growth and garbage can add twice as much memory use.
const (
	MaxCallerBytes = 64 << 20
	MaxTotalBytes  = 128 << 20
)

// evictForBytesLocked evicts finished jobs until byteCount more bytes fit both limits, and reports whether they fit.
func (c *CallerStore[T]) evictForBytesLocked(byteCount int) bool {
	for c.byteCount+byteCount > MaxCallerBytes {
		if !c.deleteOldestLocked((*Job[T]).isEvictableLocked) {
			return false
		}
	}
	for c.store.byteCount+byteCount > MaxTotalBytes {
		largest := c.store.findLargestEvictableCallerLocked()
		if largest == nil {
			return false
		}
		largest.deleteOldestLocked((*Job[T]).isEvictableLocked)
	}
	return true
}

// findLargestEvictableCallerLocked selects by stored bytes, so that callers with little output are evicted last.
func (s *Store[T]) findLargestEvictableCallerLocked() (largest *CallerStore[T]) {
	for caller := range s.callers {
		isLarger := largest == nil || caller.byteCount > largest.byteCount
		if isLarger && slices.ContainsFunc(caller.jobs, (*Job[T]).isEvictableLocked) {
			largest = caller
		}
	}
	return largest
}

func (c *CallerStore[T]) deleteOldestLocked(isMatch func(*Job[T]) bool) (isDeleted bool) {
	index := slices.IndexFunc(c.jobs, isMatch)
	if index < 0 {
		return false
	}
	c.addBytesLocked(-c.jobs[index].countBytesLocked())
	c.jobs = slices.Delete(c.jobs, index, index+1)
	return true
}

func (c *CallerStore[T]) deleteAllLocked(isMatch func(*Job[T]) bool) {
	for c.deleteOldestLocked(isMatch) {
		continue
	}
}

func (c *CallerStore[T]) addBytesLocked(byteCount int) {
	c.byteCount += byteCount
	c.store.byteCount += byteCount
}

// isEvictableLocked reports whether the job is finished and deleting it would free output bytes.
func (j *Job[T]) isEvictableLocked() bool { return j.isFinishedLocked() && j.countBytesLocked() > 0 }
