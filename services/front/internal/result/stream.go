package result

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/azshelter/azshelter/internal/output"
)

var ansiEscapePattern = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|\([A-Z])`)

// Stream is the stdout or the stderr of a command.
type Stream = output.Excerpt

// Gap is a pointer to the Gap message of the exec or the cloudshell API.
type Gap[Message any] interface {
	*Message
	GetOffset() int64
	GetSize() int64
}

// NewStream splits a backend's output at gap, which is nil if the output is complete.
func NewStream[Message any, G Gap[Message]](data []byte, gap G) Stream {
	if gap == nil {
		return output.Split(data, nil)
	}
	return output.Split(data, &output.Gap{Offset: gap.GetOffset(), Size: gap.GetSize()})
}

// formatText inserts a marker at the gap and replaces invalid UTF-8. isLossy reports whether it replaced any.
func formatText(stream Stream) (text string, isLossy bool) {
	stream = stream.AlignGapToRunes()
	text = string(stream.Head)
	if stream.IsTruncated() {
		text += formatGapMarker(stream) + string(stream.Tail)
	}
	if utf8.ValidString(text) {
		return text, false
	}
	return strings.ToValidUTF8(text, "\uFFFD"), true
}

// formatBase64 encodes each side of the gap separately.
func formatBase64(stream Stream) string {
	text := base64.StdEncoding.EncodeToString(stream.Head)
	if stream.IsTruncated() {
		text += formatGapMarker(stream) + base64.StdEncoding.EncodeToString(stream.Tail)
	}
	return text
}

func formatGapMarker(stream Stream) string {
	if stream.HasUnknownLoss {
		return "\n[... an unknown number of bytes omitted ...]\n"
	}
	return fmt.Sprintf("\n[... %d bytes omitted ...]\n", stream.Omitted)
}

// stripANSI removes ANSI escape sequences and trailing newlines. hadEscapes reports whether there were sequences.
func stripANSI(text string) (stripped string, hadEscapes bool) {
	stripped = text
	if strings.ContainsRune(text, '\x1b') {
		stripped = ansiEscapePattern.ReplaceAllString(text, "")
	}
	return strings.TrimRight(stripped, "\r\n"), len(stripped) < len(text)
}
