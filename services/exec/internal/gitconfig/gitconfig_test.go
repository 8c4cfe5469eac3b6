package gitconfig

import (
	"context"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// Versions of git differ in whether they keep a tab inside a value, and in nothing else here.
var normalizeSpace = strings.NewReplacer("\t", " ", "\r", " ", "..", ".")

func TestParse_MatchesGit(t *testing.T) {
	fragments := []string{
		"[core]", "[Remote \"o.\\\"x\"]", "[a.B]", "[a \"\"]", "\n", "\n", "\n", "\r\n", "\r", " ", "\t", "pager", "Url = ", "k=",
		"\nk = v", "\nk = v", "\"", "\"q ;\"", "\\\n", "\\\r\n", "\\n", "\\\\", "\\", "#", ";", "]", "[", "é",
	}
	random := rand.New(rand.NewPCG(1, 2))
	validCount := 0
	for range 600 {
		content := "[s]\n"
		for range 1 + random.IntN(8) {
			content += fragments[random.IntN(len(fragments))]
		}
		expected, gitErr := listWithGit(t, content)
		entries, err := Parse([]byte(content))
		if (err == nil) != (gitErr == nil) {
			t.Fatalf("%q: Parse returned %v, git returned %v", content, err, gitErr)
		}
		if err != nil {
			continue
		}
		validCount++
		var actual []string
		for _, entry := range entries {
			actual = append(actual, normalizeSpace.Replace(entry.Key()+"\n"+entry.Value))
		}
		if !slices.Equal(actual, expected) {
			t.Fatalf("%q: got %q, expected %q", content, actual, expected)
		}
	}
	if validCount < 100 {
		t.Errorf("only %d inputs were valid", validCount)
	}
}

func TestParse_RejectsZeroByte(t *testing.T) {
	_, err := Parse([]byte("[user]\nname = a\n[core \"x\x00\"]\npager = less\n"))
	if err == nil || err.Error() != "syntax error in line 3" {
		t.Errorf("got %v, expected a syntax error in line 3", err)
	}
}

func listWithGit(t *testing.T, content string) ([]string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	git := exec.CommandContext(ctx, "git", "config", "--file", "-", "--null", "--list")
	git.Stdin = strings.NewReader(content)
	output, err := git.Output()
	var entries []string
	for entry := range strings.FieldsFuncSeq(string(output), func(r rune) bool { return r == 0 }) {
		if !strings.Contains(entry, "\n") {
			entry += "\ntrue"
		}
		entries = append(entries, normalizeSpace.Replace(entry))
	}
	return entries, err
}
