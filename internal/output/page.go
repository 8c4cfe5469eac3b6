package output

import "unicode/utf8"

// maxRuneAlignmentBytes limits how far [Page.AlignToRunes] moves the end of a page.
const maxRuneAlignmentBytes = 64

// Page is the part of stdout and of stderr that starts at Offset. Both streams share the offsets.
type Page struct {
	Stdout, Stderr Excerpt
	Offset         int64
	// NextOffset is nil on the last page of a command that has exited.
	NextOffset *int64
}

// ReadPage returns at most limit bytes of each stream from offset. isRunning means that the streams can still grow.
func ReadPage(stdout, stderr Source, offset, limit int64, isRunning bool) (Page, error) {
	stdoutExcerpt, err := readPageExcerpt(stdout, offset, limit)
	if err != nil {
		return Page{}, err
	}
	stderrExcerpt, err := readPageExcerpt(stderr, offset, limit)
	if err != nil {
		return Page{}, err
	}
	page := Page{Stdout: stdoutExcerpt, Stderr: stderrExcerpt, Offset: offset}
	end := offset + int64(page.Len())
	if isRunning || max(stdout.Size, stderr.Size) > end {
		page.NextOffset = &end
	}
	return page, nil
}

// readPageExcerpt returns an excerpt that has a gap only if it reaches the discarded end of source.
func readPageExcerpt(source Source, offset, limit int64) (Excerpt, error) {
	end := min(offset+limit, source.Size)
	data, err := source.ReadRange(min(offset, end), end)
	return Excerpt{Head: data, HasUnknownLoss: source.IsEndDiscarded && end == source.Size}, err
}

// Len returns the length of the longer stream.
func (p Page) Len() int { return max(p.Stdout.Len(), p.Stderr.Len()) }

// Shorten ends the page after length bytes. It adds no gap: the next page starts with the removed bytes.
func (p Page) Shorten(length int) Page {
	p.Stdout = p.Stdout.slicePrefix(length)
	p.Stderr = p.Stderr.slicePrefix(length)
	p.NextOffset = new(p.Offset + int64(length))
	return p
}

// AlignToRunes shortens a page other than the last so that neither stream ends inside a UTF-8 sequence.
// It returns p unchanged if no offset near the end is a rune boundary in both streams.
func (p Page) AlignToRunes(isRunning bool) Page {
	if p.NextOffset == nil {
		return p
	}
	minLength := max(1, p.Len()-maxRuneAlignmentBytes+1)
	if isRunning && p.Len() < utf8.UTFMax {
		// The page may be empty, because the command has yet to write the rest of the sequence.
		minLength = 0
	}
	for length := p.Len(); length >= minLength; length-- {
		if p.Stdout.isRuneBoundary(length) && p.Stderr.isRuneBoundary(length) {
			return p.Shorten(length)
		}
	}
	return p
}

// slicePrefix returns the first length bytes. It retains the gap at any position, because on a page a gap means
// that output was lost.
func (e Excerpt) slicePrefix(length int) Excerpt {
	e.Head = e.Head[:min(length, len(e.Head))]
	e.Tail = e.Tail[:min(length-len(e.Head), len(e.Tail))]
	return e
}

func (e Excerpt) isRuneBoundary(index int) bool {
	if index <= len(e.Head) {
		return getCompleteRunesLength(e.Head[:index]) == index
	}
	index -= len(e.Head)
	return index > len(e.Tail) || getCompleteRunesLength(e.Tail[:index]) == index
}
