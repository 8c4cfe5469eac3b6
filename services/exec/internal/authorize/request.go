package authorize

import (
	"time"

	"github.com/azshelter/azshelter/services/exec/internal/cmdline"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox"
	"github.com/azshelter/azshelter/services/exec/internal/tool"
)

// Request is a command to run. RunRequest in exec.proto documents the fields.
type Request struct {
	Args             []string
	DisableOperators bool
	Directory        string
	Env              map[string]string
	Stdin            []byte
	// Timeout is nil for the policy's default.
	Timeout *time.Duration
	// OutputLimitBytes is 0 for the policy's default.
	OutputLimitBytes int64
	// IsEphemeral selects a new workspace that is deleted after the call.
	IsEphemeral bool
	InputFiles  []File
	OutputFiles []string

	// Tool is the credentialed tool to run, or nil for whitelisted programs.
	Tool        tool.Tool
	Credentials tool.Credentials
	// Tunnel receives the network connections of Tool. It is nil for a unary call.
	Tunnel sandbox.Proxy
}

// File is an input or output file of a call.
type File struct {
	Path         string
	Content      []byte
	IsExecutable bool
}

// Plan is a request that has passed [Validate], with the values that its policy resolves.
type Plan struct {
	Request     *Request
	Policy      *Policy
	CommandList cmdline.CommandList
	Timeout     time.Duration
	MaxTimeout  time.Duration
	// OutputLimitBytes is how much of each output stream a unary response contains.
	OutputLimitBytes int
}
