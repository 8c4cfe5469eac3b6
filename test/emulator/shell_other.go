//go:build !linux

package emulator

import "errors"

type shell struct{}

func startShell(_, _ []string, _ string, _ windowSize) (*shell, error) {
	return nil, errors.New("emulated terminals need Linux")
}

func (*shell) readOutput(func([]byte) bool) {}
func (*shell) write([]byte)                 {}
func (*shell) resize(windowSize)            {}
func (*shell) closePty()                    {}
func (*shell) killAll()                     {}
