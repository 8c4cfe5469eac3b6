//go:build linux

package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// ListDescendants returns all descendants of pid, each parent before its children, for inspection through /proc.
func ListDescendants(pid int) (descendants []*Process) {
	childrenFiles, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, childrenFile := range childrenFiles {
		children, _ := os.ReadFile(childrenFile)
		for field := range strings.FieldsSeq(string(children)) {
			childPID, _ := strconv.Atoi(field)
			process, _ := os.FindProcess(childPID) // It cannot fail on Linux.
			descendants = append(descendants, &Process{Process: process})
			descendants = append(descendants, ListDescendants(childPID)...)
		}
	}
	return descendants
}

// CommandLine returns the arguments, each terminated by a NUL. It is empty once the process has exited.
func (p *Process) CommandLine() string {
	commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.Pid))
	return string(commandLine)
}
