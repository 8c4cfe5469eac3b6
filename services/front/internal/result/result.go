// Package result builds MCP tool results. Some clients show a model only the text content and others only the
// structured content, so both contain the same information.
package result

import (
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Base64 is the value of output_encoding that returns exact bytes.
const Base64 = "base64"

// Command is the outcome of a command.
type Command struct {
	Stdout, Stderr Stream
	ExitCode       *int32
	Duration       time.Duration
	TimedOut       bool
	// Killed sets isError in the result. Notes must then contain the cause.
	Killed bool
	Notes  []string
	// IsBase64 returns both streams in base64 instead of as text.
	IsBase64 bool

	// The fields below are set only for a job. Job is its ID.
	Job        string
	Directory  string
	Running    bool
	NextOffset *int64
}

// structuredContent is the value that [Schema] describes.
type structuredContent struct {
	Stdout     string `json:"stdout"`
	Stderr     string `json:"stderr"`
	ExitCode   *int32 `json:"exit_code,omitempty"`
	DurationMS int64  `json:"duration_ms"`
	TimedOut   bool   `json:"timed_out"`
	Truncated  bool   `json:"truncated"`
	Lossy      bool   `json:"lossy"`
	Encoding   string `json:"output_encoding,omitempty"`
	Notes      string `json:"notes,omitempty"`
	Job        string `json:"job,omitempty"`
	Directory  string `json:"directory,omitempty"`
	Running    *bool  `json:"running,omitempty"`
	NextOffset *int64 `json:"next_offset,omitempty"`
}

// Result returns a tool result with one text item each for stdout, stderr and the status line, unless it is empty.
func (c Command) Result() *mcp.CallToolResult {
	content := c.buildStructuredContent()
	stdout, hadStdoutEscapes := stripANSI(content.Stdout)
	stderr, hadStderrEscapes := stripANSI(content.Stderr)
	statusLine := c.formatStatusLine(stderr, hadStdoutEscapes || hadStderrEscapes)

	texts := slices.DeleteFunc([]string{stdout, stderr}, func(text string) bool { return text == "" })
	if c.Killed {
		// If isError is set, some clients show only the start of the first item.
		lines := slices.Concat([]string{content.Notes}, texts, []string{statusLine})
		texts = []string{strings.Join(lines, "\n")}
	} else {
		texts = append(texts, strings.TrimSpace(statusLine+" "+content.Notes))
	}
	result := Text(texts...)
	result.StructuredContent = content
	result.IsError = c.Killed
	return result
}

func (c Command) buildStructuredContent() structuredContent {
	content := structuredContent{
		ExitCode:   c.ExitCode,
		DurationMS: c.Duration.Milliseconds(),
		TimedOut:   c.TimedOut,
		Job:        c.Job,
		Directory:  c.Directory,
		NextOffset: c.NextOffset,
	}
	var isStdoutLossy, isStderrLossy bool
	if c.IsBase64 {
		content.Stdout = formatBase64(c.Stdout)
		content.Stderr = formatBase64(c.Stderr)
		content.Encoding = Base64
	} else {
		c.Stdout, c.Stderr = truncateToBudget(c.Stdout, c.Stderr)
		content.Stdout, isStdoutLossy = formatText(c.Stdout)
		content.Stderr, isStderrLossy = formatText(c.Stderr)
	}
	content.Truncated = c.Stdout.IsTruncated() || c.Stderr.IsTruncated()
	content.Lossy = isStdoutLossy || isStderrLossy
	if c.Job != "" {
		content.Running = new(c.Running)
	}
	notes := slices.Concat(c.Notes, c.buildLossyOutputNotes(isStdoutLossy, isStderrLossy), c.buildHints(content.Truncated))
	content.Notes = strings.Join(notes, " ")
	return content
}

// Text returns a result with one text item for each of texts.
func Text(texts ...string) *mcp.CallToolResult {
	result := &mcp.CallToolResult{}
	for _, text := range texts {
		result.Content = append(result.Content, &mcp.TextContent{Text: text})
	}
	return result
}
