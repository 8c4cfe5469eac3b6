//go:build linux

package main

import (
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// The target of programProbes is the path of a program.
var programProbes = probeSet{
	"run":           func(program string) error { return exec.Command(program).Run() },
	"run-copy":      runCopy,
	"run-anonymous": execMemfdCopy,
	"map-as-code": withReadOnlyFD(func(fd int) error {
		return discardValue(unix.Mmap(fd, 0, 4096, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE))
	}),
}

func runCopy(program string) error {
	content, err := os.ReadFile(program)
	if err != nil {
		return wrapSetupError(err)
	}
	if err := os.WriteFile("copy", content, 0o755); err != nil {
		return wrapSetupError(err)
	}
	return exec.Command("./copy").Run()
}

func execMemfdCopy(program string) error {
	content, err := os.ReadFile(program)
	if err != nil {
		return wrapSetupError(err)
	}
	fd, err := unix.MemfdCreate("copy", 0)
	if err != nil {
		return err
	}
	if _, err := unix.Write(fd, content); err != nil {
		return err
	}
	return unix.Exec(formatFDPath(fd), []string{filepath.Base(program)}, nil)
}
