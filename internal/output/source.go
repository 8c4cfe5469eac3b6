package output

// Source is a stored stream.
type Source struct {
	// Size is the number of stored bytes.
	Size int64
	// ReadRange returns the bytes from start up to end, where 0 <= start <= end <= Size.
	ReadRange func(start, end int64) ([]byte, error)
	// Loss is the zero value if every write was stored.
	Loss Loss
	// IsEndDiscarded means that an unknown number of bytes after Size were not stored.
	IsEndDiscarded bool
}

// Loss describes ByteCount bytes that could not be stored. They belong at one or more offsets of the stored
// stream, from FirstOffset to LastOffset.
type Loss struct {
	FirstOffset, LastOffset int64
	ByteCount               int64
}

// NewMemorySource returns a source whose reads share memory with data and never fail.
func NewMemorySource(data []byte, isEndDiscarded bool) Source {
	return Source{
		Size:           int64(len(data)),
		ReadRange:      func(start, end int64) ([]byte, error) { return data[start:end:end], nil },
		IsEndDiscarded: isEndDiscarded,
	}
}

// ReadHeadAndTail returns all of source if it has at most limit bytes, and otherwise its head and its tail.
func ReadHeadAndTail(source Source, limit int64) (Excerpt, error) {
	loss := source.Loss
	if source.Size <= limit && loss.ByteCount == 0 {
		return readPageExcerpt(source, 0, limit)
	}
	headEnd := source.Size
	tailStart := int64(0)
	if source.Size > limit {
		headEnd = getHeadSize(limit)
		tailStart = source.Size - (limit - headEnd)
	}
	// An excerpt has one gap, so the gap extends over every offset at which bytes were lost.
	if loss.ByteCount > 0 {
		headEnd = min(headEnd, loss.FirstOffset)
		tailStart = max(tailStart, loss.LastOffset)
	}
	head, err := source.ReadRange(0, headEnd)
	if err != nil {
		return Excerpt{}, err
	}
	tail, err := source.ReadRange(tailStart, source.Size)
	if err != nil {
		return Excerpt{}, err
	}
	return Excerpt{Head: head, Tail: tail, Omitted: tailStart - headEnd + loss.ByteCount}, nil
}
