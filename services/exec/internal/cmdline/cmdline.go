// Package cmdline parses the operators in a command's argument list. It does no quoting, variable expansion or
// globbing: an argument is an operator only if it equals one.
//
// Its error messages start with the prefixes of mcp-shell-server, which clients may match.
package cmdline

import "iter"

// Operator is an argument that separates two stages or starts a redirection.
type Operator string

// The operators have the same meaning as in a POSIX shell.
const (
	Pipe     Operator = "|"
	And      Operator = "&&"
	Or       Operator = "||"
	Sequence Operator = ";"
	Input    Operator = "<"
	Output   Operator = ">"
	Append   Operator = ">>"

	StderrOutput Operator = "2>"
	StderrAppend Operator = "2>>"
	// StderrToStdout and StderrToNull include their target, so no path follows them.
	StderrToStdout Operator = "2>&1"
	StderrToNull   Operator = "2>/dev/null"
)

// IsStderr reports whether the operator redirects standard error.
func (o Operator) IsStderr() bool {
	return o == StderrOutput || o == StderrAppend || o == StderrToStdout || o == StderrToNull
}

// IsAppend reports whether the operator keeps its target's content.
func (o Operator) IsAppend() bool { return o == Append || o == StderrAppend }

// As the Path of a [Redirection], these refer to the stage's own streams.
const (
	Stdout = "/dev/stdout"
	Stderr = "/dev/stderr"
)

// CommandList is a list of pipelines that run sequentially.
type CommandList []Pipeline

// Pipeline is a list of stages that run concurrently, with the stdout of each connected to the stdin of the next.
type Pipeline struct {
	// After is the operator that precedes the pipeline: And, Or or Sequence.
	After  Operator
	Stages []Stage
}

// Stage is one program with its arguments and redirections.
type Stage struct {
	Args         []string
	Redirections []Redirection
}

// Redirection connects a stage to a file. A stage's redirections apply from left to right.
type Redirection struct {
	// Operator is never Pipe, And, Or or Sequence.
	Operator Operator
	Path     string
}

// Stages yields every stage, including those that And or Or may skip.
func (l CommandList) Stages() iter.Seq[Stage] {
	return func(yield func(Stage) bool) {
		for _, pipeline := range l {
			for _, stage := range pipeline.Stages {
				if !yield(stage) {
					return
				}
			}
		}
	}
}

// HasStderrOnStdout reports whether any stage redirects its standard error to its standard output.
func (l CommandList) HasStderrOnStdout() bool {
	for stage := range l.Stages() {
		for _, redirection := range stage.Redirections {
			if redirection.Operator.IsStderr() && redirection.Path == Stdout {
				return true
			}
		}
	}
	return false
}

// ShouldRunAfter reports whether the pipeline runs, given the exit code of the last pipeline that ran.
func (p Pipeline) ShouldRunAfter(exitCode int) bool {
	return p.After == Sequence || (p.After == And) == (exitCode == 0)
}
