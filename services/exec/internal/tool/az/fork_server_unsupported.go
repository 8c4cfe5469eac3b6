//go:build !linux || !(amd64 || arm64)

package az

import (
	"github.com/azshelter/azshelter/services/exec/internal/sandbox"
	"github.com/azshelter/azshelter/services/exec/internal/tool"
)

// NewLauncher implements [tool.Installation]. It is never called on this system, which has no sandbox.
func (*installation) NewLauncher(*sandbox.Sandbox, []string) tool.Launcher { return nil }
