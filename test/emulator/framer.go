package emulator

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	statusBlock    = `ie_us{"status":"running"}ie_ue`
	maxMergeDelay  = 5 * time.Millisecond
	maxMergedBytes = 64 << 10
)

// framer divides a terminal's output into WebSocket messages. Options.Seed determines its
// random choices, but the boundaries of the pty's reads still vary between runs.
type framer struct {
	options    Options
	random     *rand.Rand
	hasStarted bool
}

func newFramer(o Options) *framer {
	return &framer{options: o, random: rand.New(rand.NewPCG(o.Seed, 0))}
}

// merge appends to data the output that arrives on more within a random delay.
func (f *framer) merge(data []byte, more <-chan []byte) []byte {
	if !f.options.MergeFrames {
		return data
	}
	deadline := time.After(time.Duration(f.random.Int64N(int64(maxMergeDelay))))
	for len(data) < maxMergedBytes {
		select {
		case next, open := <-more:
			if !open {
				return data
			}
			data = append(data, next...)
		case <-deadline:
			return data
		}
	}
	return data
}

// split divides data into messages. It never returns an empty message, which would mean that the shell has exited.
func (f *framer) split(data []byte) [][]byte {
	if f.options.StatusBlocks && (!f.hasStarted || f.random.IntN(8) == 0) {
		data = slices.Concat([]byte(statusBlock), data)
	}
	f.hasStarted = true
	var messages [][]byte
	for len(data) > 0 {
		n := len(data)
		if f.options.SplitFrames {
			// Sizes are roughly log-uniform, so markers are often split while large output still transfers quickly.
			n = min(n, 1+f.random.IntN(1<<f.random.IntN(13)))
		}
		if limit := f.options.MaxFrameBytes; limit > 0 {
			n = min(n, limit)
		}
		messages = append(messages, data[:n])
		data = data[n:]
	}
	return messages
}
