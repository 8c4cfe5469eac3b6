//go:build linux && az

package guides

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/azshelter/azshelter/test/emulator"
)

const (
	guideTimeout   = 8 * time.Minute
	blockSeparator = "--- end of block ---"
)

var (
	codeBlockPattern = regexp.MustCompile("(?ms)^(<!-- not run: [^\n]*\n)?```(\\w+)\n(.*?)^```$")
	addressPattern   = regexp.MustCompile(`localhost:\d+`)
)

type step struct {
	script        string
	expectedLines []string
}

func TestRealAzGuides_CommandsGiveDocumentedOutput(t *testing.T) {
	binDirectory := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-o", binDirectory, "../../cmd/azshelter")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Setenv("PATH", binDirectory+":"+os.Getenv("PATH"))
	pages, _ := filepath.Glob("../../docs/guides/*.md")
	if len(pages) == 0 {
		t.Fatal("found no guides")
	}
	for _, page := range pages {
		t.Run(filepath.Base(page), func(t *testing.T) {
			steps := parseSteps(t, page)
			outputs := runSteps(t, steps)
			for i, step := range steps {
				for _, expected := range step.expectedLines {
					if !strings.Contains(outputs[i], expected) {
						t.Errorf("expected %q in the output of\n%s\ngot:\n%s", expected, step.script, outputs[i])
					}
				}
			}
		})
	}
}

// parseSteps replaces the page's port with a free one.
func parseSteps(t *testing.T, page string) []step {
	markdown, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	address := fmt.Sprint("localhost:", listener.Addr().(*net.TCPAddr).Port)

	var steps []step
	for _, block := range codeBlockPattern.FindAllStringSubmatch(string(markdown), -1) {
		isSkipped, language, content := block[1] != "", block[2], block[3]
		if language == "sh" && !isSkipped {
			steps = append(steps, step{script: addressPattern.ReplaceAllString(content, address)})
		} else if language == "text" {
			steps[len(steps)-1].expectedLines = strings.Split(strings.TrimSpace(content), "\n")
		}
	}
	if len(steps) == 0 {
		t.Fatal("found no commands")
	}
	return steps
}

// runSteps returns the output of each step. It fails the test if a command fails.
func runSteps(t *testing.T, steps []step) []string {
	script := "set -e; trap 'for job in $(jobs -p); do kill $job; done; wait' EXIT\n"
	for _, step := range steps {
		script += step.script + "echo '" + blockSeparator + "'\n"
	}
	azure, err := emulator.Start(emulator.Options{RealAz: strings.Contains(script, "AZSHELTER_AZURE")})
	if err != nil {
		t.Fatal(err)
	}
	defer azure.Close()

	ctx, cancel := context.WithTimeout(t.Context(), guideTimeout)
	defer cancel()
	home := t.TempDir()
	bash := exec.CommandContext(ctx, "bash", "-c", script)
	bash.Dir = home
	bash.Env = append(azure.Env(), "HOME="+home, "AZSHELTER_AUDIT_LOG=off")
	bash.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	bash.Cancel = func() error { return syscall.Kill(-bash.Process.Pid, syscall.SIGKILL) }
	output, err := bash.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return strings.Split(string(output), blockSeparator)
}
