// Package redact finds secrets in text, command lines, shell scripts and JSON, by the name that a
// value is assigned to and by the value's own format.
//
//	masked := redact.Replace(script, redact.FindInScript(script), "***")
//	count, err := redact.CopyJSON(w, response.Body)
//
// All functions take time linear in their input. They use no regular expressions, which would cost
// start-up time and dominate the time of a large response.
package redact

import (
	"cmp"
	"slices"
	"strings"
)

// Placeholder replaces a secret in JSON. It is valid base64, which clients expect of some keys.
const Placeholder = "REDACTED"

// maxNestingDepth limits how often a string is parsed again as a script or as JSON. A string at a
// greater depth is searched as plain text.
const maxNestingDepth = 4

// Span is the byte range [Start, End) of a secret.
type Span struct{ Start, End int }

// Replace returns text with placeholder in place of each span. The spans must be sorted and disjoint,
// as the Find functions return them. They may extend past the end of a text that was truncated.
func Replace(text string, spans []Span, placeholder string) string {
	if len(spans) == 0 {
		return text
	}
	var result strings.Builder
	offset := 0
	for _, span := range spans {
		if span.Start >= len(text) {
			break
		}
		result.WriteString(text[offset:span.Start])
		result.WriteString(placeholder)
		offset = min(span.End, len(text))
	}
	result.WriteString(text[offset:])
	return result.String()
}

// mergeSpans sorts spans, joins those that overlap or touch, and drops empty ones.
func mergeSpans(spans []Span) []Span {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	merged := spans[:0]
	for _, span := range spans {
		last := len(merged) - 1
		switch {
		case span.Start >= span.End:
		case last >= 0 && span.Start <= merged[last].End:
			merged[last].End = max(merged[last].End, span.End)
		default:
			merged = append(merged, span)
		}
	}
	return merged
}

// shiftSpans adds offset to each span, in place.
func shiftSpans(spans []Span, offset int) []Span {
	for i := range spans {
		spans[i].Start += offset
		spans[i].End += offset
	}
	return spans
}
