package output

import "slices"

// Buffer is an io.Writer that retains the head and the tail of a stream of any length.
type Buffer struct {
	// Limit is the maximum number of bytes retained. It must be positive.
	Limit int

	// data is the head followed by the tail. Once it has Limit bytes, the tail is a
	// ring buffer whose oldest byte is at ringIndex.
	data             []byte
	ringIndex        int
	omittedByteCount int64
}

// Write implements [io.Writer]. It never fails.
func (b *Buffer) Write(data []byte) (int, error) {
	appendedCount := min(b.Limit-len(b.data), len(data))
	b.data = append(b.data, data[:appendedCount]...)
	overflow := data[appendedCount:]
	b.omittedByteCount += int64(len(overflow))
	for len(overflow) > 0 {
		ring := b.data[getHeadSize(int64(b.Limit)):]
		copiedCount := copy(ring[b.ringIndex:], overflow)
		b.ringIndex = (b.ringIndex + copiedCount) % len(ring)
		overflow = overflow[copiedCount:]
	}
	return len(data), nil
}

// Result returns the retained bytes, and the gap in them, which is nil if no byte was omitted.
func (b *Buffer) Result() ([]byte, *Gap) {
	if b.omittedByteCount == 0 {
		return b.data, nil
	}
	headSize := getHeadSize(int64(b.Limit))
	head := b.data[:headSize]
	ring := b.data[headSize:]
	return slices.Concat(head, ring[b.ringIndex:], ring[:b.ringIndex]), &Gap{Offset: headSize, Size: b.omittedByteCount}
}
