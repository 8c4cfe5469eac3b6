//go:build linux

package e2e

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"testing"
)

// programDir contains azshelter, sandboxprobe and the example client. On a machine without Go,
// E2E_PROGRAMS names a directory of prebuilt binaries.
var programDir = os.Getenv("E2E_PROGRAMS")

func TestMain(m *testing.M) {
	if programDir == "" {
		var err error
		programDir, err = os.MkdirTemp("", "azshelter-e2e-")
		if err != nil {
			log.Fatal(err)
		}
		defer os.RemoveAll(programDir)
		if err := buildPrograms(); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func buildPrograms() error {
	info, _ := debug.ReadBuildInfo()
	hasRaceDetector := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	for _, args := range [][]string{
		{fmt.Sprint("-race=", hasRaceDetector), "./cmd/azshelter", "./examples/client"},
		{"./test/sandboxprobe"},
	} {
		command := exec.Command("go", append([]string{"build", "-C", "../..", "-o", programDir}, args...)...)
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
	}
	return os.Chmod(programDir, 0o755)
}
