//go:build !linux

package reaper

import "context"

// ReapOrphans returns at once: on this system, orphans are never reparented to the service.
func ReapOrphans(context.Context) {}
