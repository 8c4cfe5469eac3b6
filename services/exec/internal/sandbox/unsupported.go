//go:build !linux || !(amd64 || arm64)

package sandbox

import (
	"fmt"
	"runtime"

	"github.com/azshelter/azshelter/services/exec/internal/process"
)

var errUnsupported = fmt.Errorf("the sandbox requires Linux on amd64 or arm64, not %s on %s", runtime.GOOS, runtime.GOARCH)

// Sandbox is not supported on this system.
type Sandbox struct{}

// Probe always fails on this system.
func Probe(int) (int, error) { return 0, errUnsupported }

// New always fails on this system.
func New(Rules, Limits, int) (*Sandbox, error) { return nil, errUnsupported }

// Open always fails on this system.
func (*Sandbox) Open(func(error), Proxy) (process.Group, error) { return nil, errUnsupported }

// Close has no effect on this system.
func (*Sandbox) Close() {}
