package emulator

import (
	"bytes"
	"slices"
	"testing"
)

func TestFramer_SplitsDeterministicallyForSeed(t *testing.T) {
	data := bytes.Repeat([]byte("0123456789"), 2000)
	splitWithSeed := func(seed uint64) [][]byte { return newFramer(Options{SplitFrames: true, Seed: seed}).split(data) }
	if !slices.EqualFunc(splitWithSeed(1), splitWithSeed(1), bytes.Equal) {
		t.Error("the same seed produced different messages")
	}
	if slices.EqualFunc(splitWithSeed(1), splitWithSeed(2), bytes.Equal) {
		t.Error("different seeds produced the same messages")
	}
	if slices.ContainsFunc(splitWithSeed(1), func(message []byte) bool { return len(message) == 0 }) {
		t.Error("got an empty message, which clients interpret as the shell's exit")
	}
}
