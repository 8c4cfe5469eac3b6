// Package textlimit truncates a caller's or a remote service's text for use in a message or a log record.
package textlimit

import "strings"

// maxExcerptBytes keeps a gRPC status, which is sent in a header, small.
const maxExcerptBytes = 300

// Truncate returns at most maxBytes of text, followed by "…" if text is longer. It drops invalid UTF-8, such as a
// rune that the limit splits, since protobuf rejects it in a string field.
func Truncate(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return strings.ToValidUTF8(text, "")
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "…"
}

// Excerpt truncates text for an error message.
func Excerpt(text string) string {
	return Truncate(text, maxExcerptBytes)
}
