package output_test

import (
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/azshelter/azshelter/internal/output"
)

func newSource(text string) output.Source { return output.NewMemorySource([]byte(text), false) }

func TestReadPage_PagesConcatenateToBothStreams(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		expectedStdout := rapid.String().Draw(t, "stdout")
		expectedStderr := rapid.StringMatching(`[a-z]*`).Draw(t, "stderr")
		limit := rapid.Int64Range(utf8.UTFMax, 20).Draw(t, "limit")
		var stdout, stderr string
		for offset := new(int64); offset != nil; {
			page, err := output.ReadPage(newSource(expectedStdout), newSource(expectedStderr), *offset, limit, false)
			page = page.AlignToRunes(false)
			if err != nil || int64(page.Len()) > limit || !utf8.Valid(page.Stdout.Head) {
				t.Fatalf("got %+v and %v", page, err)
			}
			stdout += string(page.Stdout.Head)
			stderr += string(page.Stderr.Head)
			offset = page.NextOffset
		}
		if stdout != expectedStdout || stderr != expectedStderr {
			t.Fatalf("got %q and %q", stdout, stderr)
		}
	})
}

func TestReadPage_OffsetPastTheEndIsEmpty(t *testing.T) {
	for _, isRunning := range []bool{false, true} {
		page, err := output.ReadPage(newSource("abc"), newSource(""), 9, 4, isRunning)
		if err != nil || page.Len() != 0 || (page.NextOffset != nil) != isRunning {
			t.Errorf("isRunning %t: got %+v and %v", isRunning, page, err)
		}
	}
}

func TestAlignToRunes_OmitsIncompleteRuneOfRunningCommand(t *testing.T) {
	page, _ := output.ReadPage(newSource("a€"[:3]), newSource(""), 1, 8, true)
	page = page.AlignToRunes(true)
	if page.Len() != 0 || *page.NextOffset != 1 {
		t.Errorf("got %+v, expected an empty page with the next offset 1", page)
	}
}
