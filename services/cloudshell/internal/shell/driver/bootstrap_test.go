package driver

import (
	"io/fs"
	"path"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

// A line of a multi-line string or a here-document could match commentLinePattern.
func TestReadScripts_RemovesOnlyComments(t *testing.T) {
	paths, err := fs.Glob(scripts, "scripts/*.sh")
	if err != nil || len(paths) == 0 {
		t.Fatalf("got scripts %v and error %v", paths, err)
	}
	for _, scriptPath := range paths {
		original, err := scripts.ReadFile(scriptPath)
		if err != nil {
			t.Fatal(err)
		}
		expected := minifyScript(t, string(original))
		if got := minifyScript(t, readScripts(path.Base(scriptPath))); got != expected {
			t.Errorf("%s: got\n%s\nexpected\n%s", scriptPath, got, expected)
		}
	}
}

func minifyScript(t *testing.T, source string) string {
	t.Helper()
	file, err := syntax.NewParser().Parse(strings.NewReader(source), "")
	if err != nil {
		t.Fatal(err)
	}
	var output strings.Builder
	if err := syntax.NewPrinter(syntax.Minify(true)).Print(&output, file); err != nil {
		t.Fatal(err)
	}
	return output.String()
}
