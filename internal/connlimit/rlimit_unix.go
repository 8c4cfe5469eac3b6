//go:build unix

package connlimit

import "syscall"

// getDescriptorLimit returns the soft RLIMIT_NOFILE, which the Go runtime has raised to the hard limit.
func getDescriptorLimit() uint64 {
	var limit syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	if err != nil {
		return 256 // The lowest default of any supported system.
	}
	return limit.Cur
}
