package textlimit

import "testing"

func TestTruncate_ReturnsValidUTF8(t *testing.T) {
	for text, expected := range map[string]string{"": "", "abcd": "abcd", "abcde": "abcd…", "abcé": "abc…", "a\xffb": "ab"} {
		if actual := Truncate(text, 4); actual != expected {
			t.Errorf("Truncate(%q, 4) = %q, expected %q", text, actual, expected)
		}
	}
}
