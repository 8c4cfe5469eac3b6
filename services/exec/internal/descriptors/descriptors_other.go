//go:build !linux

package descriptors

import "math"

// GetLimit reports no limit: without a sandbox there is no watchdog or per-caller state to protect.
func GetLimit() int { return math.MaxInt32 }

// HasFree is always true on this system.
func HasFree(int) bool { return true }
