package result

import (
	"unicode/utf8"

	"github.com/azshelter/azshelter/internal/limits"
)

const (
	// maxEncodedBytes is the budget for both streams as JSON strings. A response contains them twice, and
	// MCP clients reject a response of more than 1 MB.
	maxEncodedBytes = 490_000
	// unicodeEscapeBytes is the length of \uXXXX, the longest JSON encoding of one byte.
	unicodeEscapeBytes = 6
)

// truncateToBudget widens the gaps until the JSON encoding of both streams fits maxEncodedBytes.
func truncateToBudget(stdout, stderr Stream) (Stream, Stream) {
	for isOverBudget(stdout, stderr) {
		if stdout.Len() > stderr.Len() {
			stdout = stdout.TruncateQuarter()
		} else {
			stderr = stderr.TruncateQuarter()
		}
	}
	return stdout, stderr
}

// isOverBudget returns false for a stream above the default output limit, because the operator has then chosen
// larger responses.
func isOverBudget(stdout, stderr Stream) bool {
	isLimitRaised := max(stdout.Len(), stderr.Len()) > limits.DefaultOutputBytes
	if isLimitRaised || unicodeEscapeBytes*(stdout.Len()+stderr.Len()) <= maxEncodedBytes {
		return false
	}
	encodedSize := 0
	for _, data := range [][]byte{stdout.Head, stdout.Tail, stderr.Head, stderr.Tail} {
		encodedSize += estimateEncodedSize(data)
	}
	return encodedSize > maxEncodedBytes
}

// estimateEncodedSize returns an upper bound on the size of data in a string that encoding/json encodes.
func estimateEncodedSize(data []byte) (size int) {
	for _, r := range string(data) {
		switch {
		case r == '"' || r == '\\' || r == '\n' || r == '\r' || r == '\t':
			size += 2
		case r < ' ' || r == '<' || r == '>' || r == '&' || r == '\u2028' || r == '\u2029':
			size += unicodeEscapeBytes
		default:
			size += utf8.RuneLen(r)
		}
	}
	return size
}
