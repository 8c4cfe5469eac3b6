//go:build !unix

package connlimit

import "math"

// getDescriptorLimit reports no limit, because Windows has no RLIMIT_NOFILE.
func getDescriptorLimit() uint64 { return math.MaxUint64 }
