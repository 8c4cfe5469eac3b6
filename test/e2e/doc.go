// Package e2e tests the built binary end to end: over real pipes and
// sockets, on the real kernel, with only Azure emulated.
package e2e
