package descriptors

import (
	"math"

	"golang.org/x/sys/unix"
)

// GetLimit returns the soft RLIMIT_NOFILE.
func GetLimit() int {
	limit := unix.Rlimit{Cur: math.MaxInt32}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, math.MaxInt32))
}

// HasFree reports whether at least count more descriptors can be opened. Unlike
// a listing of /proc/self/fd, it needs no descriptor itself.
func HasFree(count int) bool {
	limit := GetLimit()
	if count > limit {
		return false
	}
	if isRangeUnused(limit-count, limit) {
		return true
	}
	freeCount := 0
	for fd := limit - 1; fd >= 0 && freeCount < count; fd-- {
		if !isOpen(fd) {
			freeCount++
		}
	}
	return freeCount >= count
}

// isRangeUnused checks only a sample, because it runs on every call. The
// kernel allocates the lowest free descriptor, so a range fills from its start.
func isRangeUnused(start, end int) bool {
	const sampleCount = 8
	for i := range sampleCount {
		if isOpen(start + i*(end-start)/sampleCount) {
			return false
		}
	}
	return true
}

func isOpen(fd int) bool {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return err == nil
}
