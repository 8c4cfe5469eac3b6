// Package output truncates and pages the output of a command.
//
// A result contains an [Excerpt] of each stream. [Buffer] builds one while the stream is being written.
// [ReadHeadAndTail] and [ReadPage] build one from a stream that is stored, in memory or remotely.
package output

import (
	"slices"
	"unicode/utf8"
)

// Gap is the range that is omitted from a stream, in the form that the gRPC APIs use.
type Gap struct {
	// Offset is the number of returned bytes before the gap.
	Offset int64
	// Size is the number of omitted bytes, or 0 if that number is unknown.
	Size int64
}

// Excerpt is a stream, or a page of one, with at most one gap between Head and Tail.
type Excerpt struct {
	Head, Tail []byte
	// Omitted is the number of bytes between Head and Tail.
	Omitted int64
	// HasUnknownLoss means that the gap also includes bytes that were discarded without being counted.
	HasUnknownLoss bool
}

// Split returns the excerpt that data and gap describe. gap is nil if data is complete.
func Split(data []byte, gap *Gap) Excerpt {
	if gap == nil {
		return Excerpt{Head: data}
	}
	headSize := min(max(gap.Offset, 0), int64(len(data)))
	return Excerpt{Head: data[:headSize], Tail: data[headSize:], Omitted: max(gap.Size, 0), HasUnknownLoss: gap.Size <= 0}
}

// Join is the inverse of [Split].
func (e Excerpt) Join() ([]byte, *Gap) {
	data := e.Head
	if len(e.Tail) > 0 {
		data = slices.Concat(e.Head, e.Tail)
	}
	if !e.IsTruncated() {
		return data, nil
	}
	return data, &Gap{Offset: int64(len(e.Head)), Size: e.Omitted}
}

// Len returns the number of bytes in Head and Tail.
func (e Excerpt) Len() int { return len(e.Head) + len(e.Tail) }

// IsTruncated reports whether the excerpt has a gap.
func (e Excerpt) IsTruncated() bool { return e.Omitted > 0 || e.HasUnknownLoss }

// TruncateQuarter moves a quarter of the bytes into the gap.
func (e Excerpt) TruncateQuarter() Excerpt {
	if !e.IsTruncated() {
		headSize := getHeadSize(int64(len(e.Head)))
		e.Tail = e.Head[headSize:]
		e.Head = e.Head[:headSize]
	}
	return e.widenGap(len(e.Head)*3/4, len(e.Tail)/4)
}

// AlignGapToRunes moves the bytes of each UTF-8 sequence that the gap splits into the gap.
func (e Excerpt) AlignGapToRunes() Excerpt {
	if !e.IsTruncated() {
		return e
	}
	tailStart := 0
	for tailStart < min(len(e.Tail), utf8.UTFMax-1) && !utf8.RuneStart(e.Tail[tailStart]) {
		tailStart++
	}
	return e.widenGap(getCompleteRunesLength(e.Head), tailStart)
}

// widenGap omits Head[headEnd:] and Tail[:tailStart].
func (e Excerpt) widenGap(headEnd, tailStart int) Excerpt {
	e.Omitted += int64(len(e.Head) - headEnd + tailStart)
	e.Head = e.Head[:headEnd]
	e.Tail = e.Tail[tailStart:]
	return e
}

// getHeadSize returns how many of the limit bytes of a truncated stream come from its start.
func getHeadSize(limit int64) int64 { return limit / 2 }

// getCompleteRunesLength returns the length of data without an incomplete UTF-8 sequence at its end.
func getCompleteRunesLength(data []byte) int {
	for start := len(data) - 1; start >= 0 && start > len(data)-utf8.UTFMax; start-- {
		if utf8.RuneStart(data[start]) {
			if !utf8.FullRune(data[start:]) {
				return start
			}
			break
		}
	}
	return len(data)
}
