// Package doctor defines and prints the checks that the services run for `azshelter doctor`.
package doctor

import (
	"fmt"
	"io"
	"strings"
)

// Check is the result of one diagnostic check.
type Check struct {
	Name      string
	HasFailed bool
	// Detail is the observed value or, for a failure, the cause and the fix.
	Detail string
}

// Printer writes checks as they complete.
type Printer struct {
	Out io.Writer
	// Failed is set once a failed check has been printed.
	Failed bool
}

// Print writes one check, and indents the continuation lines of check.Detail.
func (p *Printer) Print(check Check) {
	label := "ok"
	if check.HasFailed {
		label = "FAIL"
		p.Failed = true
	}
	fmt.Fprintf(p.Out, "%-4s  %s: %s\n", label, check.Name, strings.ReplaceAll(check.Detail, "\n", "\n        "))
}
