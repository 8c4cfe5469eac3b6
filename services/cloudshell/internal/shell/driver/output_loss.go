package driver

import "fmt"

// Linux error numbers, independent of the service's GOOS.
const (
	errnoFileTooLarge  = 27
	errnoNoSpace       = 28
	errnoQuotaExceeded = 122
)

// OutputLoss describes the bytes of a stream that could not be stored. They
// belong at one or more offsets of the stored stream, from FirstOffset to LastOffset.
type OutputLoss struct {
	FirstOffset, LastOffset int64
	ByteCount               int64
	errno                   int
}

// Cause describes the write error.
func (l OutputLoss) Cause() string {
	switch l.errno {
	case errnoNoSpace, errnoQuotaExceeded:
		return "Cloud Shell's disk was full"
	case errnoFileTooLarge:
		return "the stream exceeded 1 GiB or the file size limit (ulimit -f)"
	}
	return fmt.Sprintf("a write failed with errno %d", l.errno)
}

// ParseOutputLoss merges the OutputLost flags of stream. ByteCount is 0 if nothing is missing.
func (s JobSnapshot) ParseOutputLoss(stream Stream) OutputLoss {
	storedBytes := s.Streams[stream].TotalBytes
	merged := OutputLoss{FirstOffset: storedBytes}
	format := stream.String() + ":%d:%d:%d:%d"
	for _, value := range s.Flags[OutputLost] {
		var loss OutputLoss
		_, err := fmt.Sscanf(value, format, &loss.FirstOffset, &loss.LastOffset, &loss.ByteCount, &loss.errno)
		if err != nil || loss.ByteCount <= 0 || loss.FirstOffset < 0 {
			continue
		}
		merged.FirstOffset = min(merged.FirstOffset, loss.FirstOffset)
		merged.LastOffset = min(max(merged.LastOffset, loss.LastOffset, merged.FirstOffset), storedBytes)
		merged.ByteCount += loss.ByteCount
		merged.errno = loss.errno
	}
	return merged
}
