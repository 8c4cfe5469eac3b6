//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// newBaseline returns the variant that only forks, executes, reads and waits. It resolves programs in PATH in advance.
func newBaseline(directory string) (variant, error) {
	programPaths := map[string]string{}
	for name := range strings.SplitSeq(whitelist, ",") {
		path, err := exec.LookPath(name)
		if err != nil {
			return variant{}, err
		}
		programPaths[name] = path
	}
	return variant{name: "baseline", run: func(_ context.Context, work workload) (string, error) {
		var stdin io.Reader
		if work.stdin != "" {
			stdin = strings.NewReader(work.stdin)
		}
		var stdout bytes.Buffer
		var stages []*exec.Cmd
		var errs []error
		for rest := work.command; len(rest) > 0; {
			end := slices.Index(append(slices.Clip(rest), "|"), "|")
			stage := exec.Command(programPaths[rest[0]], rest[1:end]...)
			stage.Dir = directory
			stage.Env = []string{"LANG=C.UTF-8"}
			stage.Stdin = stdin
			stage.Stderr = os.Stderr
			rest = rest[min(end+1, len(rest)):]
			if len(rest) == 0 {
				stage.Stdout = &stdout
			} else {
				stdin, _ = stage.StdoutPipe()
			}
			stages = append(stages, stage)
			errs = append(errs, stage.Start())
		}
		for _, stage := range stages {
			errs = append(errs, stage.Wait())
		}
		return stdout.String(), errors.Join(errs...)
	}}, nil
}
