package output_test

import (
	"bytes"
	"flag"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/azshelter/azshelter/internal/output"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestBuffer_GapCoversExactlyTheOmittedBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		buffer := output.Buffer{Limit: rapid.IntRange(1, 40).Draw(t, "limit")}
		writes := rapid.SliceOf(rapid.SliceOfN(rapid.Byte(), 0, 60)).Draw(t, "writes")
		for _, data := range writes {
			if size, err := buffer.Write(data); size != len(data) || err != nil {
				t.Fatal(size, err)
			}
		}
		all := slices.Concat(writes...)
		retained, gap := buffer.Result()
		expected := all
		if gap != nil {
			expected = slices.Concat(all[:gap.Offset], all[gap.Offset+gap.Size:])
		}
		if !bytes.Equal(retained, expected) || len(retained) != min(len(all), buffer.Limit) {
			t.Fatalf("retained %v with the gap %v", retained, gap)
		}
	})
}
