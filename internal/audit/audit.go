// Package audit writes one JSON record per line for every call. A record never contains stdin, output or a token,
// and the secrets in its command are masked.
package audit

import "time"

// Outcome is the result of a call.
type Outcome string

// The outcomes. Started marks the additional record at the start of a long-running call.
const (
	Started   Outcome = "started"
	Completed Outcome = "completed"
	Running   Outcome = "running"
	TimedOut  Outcome = "timed_out"
	Killed    Outcome = "killed"
	Rejected  Outcome = "refused"
	Failed    Outcome = "failed"
)

// Record is one line of the audit log. docs/observability.md describes its fields.
type Record struct {
	Time    time.Time `json:"time"`
	Service string    `json:"service"`
	Method  string    `json:"method"`
	// CallID correlates a call's Started record with its final record.
	CallID  string `json:"call,omitempty"`
	Caller  string `json:"caller"`
	Profile string `json:"profile"`
	// Command is a program's arguments, or one element that is a script.
	Command   []string `json:"command,omitempty"`
	Directory string   `json:"directory,omitempty"`
	Session   string   `json:"session,omitempty"`
	Job       string   `json:"job,omitempty"`
	Resource  string   `json:"resource,omitempty"`
	// AzureRequests are the write, data-plane and denied requests of a sandboxed az.
	AzureRequests []string `json:"azure_requests,omitempty"`

	Outcome     Outcome `json:"outcome"`
	Reason      string  `json:"reason,omitempty"`
	ExitCode    *int32  `json:"exit_code,omitempty"`
	DurationMS  float64 `json:"duration_ms"`
	StdinBytes  int64   `json:"stdin_bytes"`
	StdoutBytes int64   `json:"stdout_bytes"`
	StderrBytes int64   `json:"stderr_bytes"`
	TraceID     string  `json:"trace_id"`
	// OmittedCount is set in a summary of unauthenticated requests that got no record of their own.
	OmittedCount int `json:"omitted_count,omitempty"`
}
