//go:build linux

// Command sandboxprobe attempts one operation, usually one that the sandbox must deny, on a target that a test has set
// up. It exits with 0 if the operation succeeds, with 3 if it is denied, and with 4 if it failed for any other reason.
//
//	sandboxprobe PROBE TARGET
//
// It can also execute a program under a seccomp filter like that of a container runtime.
//
//	sandboxprobe in-container PROGRAM ARG...
package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strconv"
)

const (
	exitDenied       = 3
	exitInconclusive = 4
)

// errSetup marks the failure of a step that the sandbox must allow, after which the operation was never attempted.
var errSetup = errors.New("setup failed")

// probeSet maps the argument PROBE to a function that receives the argument TARGET.
type probeSet map[string]func(target string) error

func main() {
	probes := probeSet{"in-container": func(string) error { return execWithContainerFilter(os.Args[2:]) }}
	for _, set := range []probeSet{programProbes, fileProbes, socketProbes, processProbes, resourceProbes, loopbackProbes} {
		maps.Copy(probes, set)
	}
	err := probes[os.Args[1]](os.Args[2])
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, err)
	// An ExitError comes from a program that the sandbox did start.
	_, hasStarted := errors.AsType[*exec.ExitError](err)
	if hasStarted || errors.Is(err, errSetup) {
		os.Exit(exitInconclusive)
	}
	os.Exit(exitDenied)
}

func wrapSetupError(err error) error { return errors.Join(errSetup, err) }

func discardValue[T any](_ T, err error) error { return err }

// withIntTarget adapts a probe whose target is a decimal integer.
func withIntTarget(probe func(int) error) func(string) error {
	return func(target string) error {
		value, err := strconv.Atoi(target)
		if err != nil {
			return err
		}
		return probe(value)
	}
}

// makeUniqueName returns a file name that no concurrent sandboxprobe uses.
func makeUniqueName(prefix string) string { return fmt.Sprint(prefix, "-", os.Getpid()) }
