package output_test

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/azshelter/azshelter/internal/output"
)

func TestReadHeadAndTail_MatchesBuffer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		buffer := output.Buffer{Limit: rapid.IntRange(1, 40).Draw(t, "limit")}
		stream := rapid.SliceOfN(rapid.Byte(), 0, 80).Draw(t, "stream")
		_, _ = buffer.Write(stream)
		expectedData, expectedGap := buffer.Result()

		excerpt, err := output.ReadHeadAndTail(output.NewMemorySource(stream, false), int64(buffer.Limit))
		data, gap := excerpt.Join()
		if err != nil || !bytes.Equal(data, expectedData) || !cmp.Equal(gap, expectedGap) {
			t.Fatalf("got %v, %v, %v, expected %v, %v", data, gap, err, expectedData, expectedGap)
		}
	})
}

func TestReadHeadAndTail_GapCoversLostBytes(t *testing.T) {
	source := output.NewMemorySource([]byte("0123456789"), false)
	source.Loss = output.Loss{FirstOffset: 1, LastOffset: 6, ByteCount: 100}
	for limit, expected := range map[int64]output.Excerpt{
		4:  {Head: []byte("0"), Tail: []byte("89"), Omitted: 107},
		10: {Head: []byte("0"), Tail: []byte("6789"), Omitted: 105},
	} {
		if actual, err := output.ReadHeadAndTail(source, limit); err != nil || !cmp.Equal(actual, expected) {
			t.Errorf("limit %d: got %+v and %v, expected %+v", limit, actual, err, expected)
		}
	}
}

func TestReadHeadAndTail_ReturnsReadError(t *testing.T) {
	source := output.Source{Size: 10, ReadRange: func(int64, int64) ([]byte, error) { return nil, io.ErrClosedPipe }}
	for _, limit := range []int64{4, 10} {
		if _, err := output.ReadHeadAndTail(source, limit); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("limit %d: got %v, expected %v", limit, err, io.ErrClosedPipe)
		}
	}
}
