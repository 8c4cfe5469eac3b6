// Package descriptors reports how close the process is to its file descriptor limit.
package descriptors

// ReservedCount descriptors must be free before new work is accepted, so that the
// watchdog can measure the calls that are already running.
const ReservedCount = 24
