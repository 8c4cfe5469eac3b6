//go:build linux

package main

import (
	"errors"
	"os"
	"strings"

	"github.com/azshelter/azshelter/test/harness"
)

// readForkServerRSS returns the resident set size of the descendant process whose command line contains marker.
// The bash process that launches the fork server also matches, so it returns the largest.
func readForkServerRSS(marker string) (kib int, err error) {
	for _, process := range harness.ListDescendants(os.Getpid()) {
		if strings.Contains(process.CommandLine(), marker) {
			resident, _ := process.ReadProcStatus("VmRSS")
			kib = max(kib, resident)
		}
	}
	if kib == 0 {
		return 0, errors.New("no az fork server is running")
	}
	return kib, nil
}
