//go:build !linux

package process

// KillSwitch has no effect on this system: only Linux has F_SETSIG.
type KillSwitch struct{}

// NewKillSwitch never fails on this system.
func NewKillSwitch() (*KillSwitch, error) { return &KillSwitch{}, nil }

// Arm has no effect on this system.
func (*KillSwitch) Arm(int) error { return nil }

// Close has no effect on this system.
func (*KillSwitch) Close() {}
