package result

import (
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	cloudshellv1 "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
)

// renderCommand returns the structured content and the status line.
func renderCommand(command Command) (structuredContent, string) {
	result := command.Result()
	return result.StructuredContent.(structuredContent), result.Content[len(result.Content)-1].(*mcp.TextContent).Text
}

func TestResult_ReportsLossyOutput(t *testing.T) {
	for name, test := range map[string]struct {
		command         Command
		expectedPhrases []string // nil if the output is not lossy
	}{
		"stdout": {
			Command{Stdout: newTextStream("caf\xe9")},
			[]string{"lossy", "in stdout was", "call shell_execute", "base64"},
		},
		"stderr of a job": {
			Command{Stderr: newTextStream("\xff"), Job: "j"},
			[]string{"in stderr was", "call azure_job_output"},
		},
		"killed": {
			Command{Stdout: newTextStream("\xff"), Stderr: newTextStream("\xff"), Killed: true},
			[]string{"stdout and stderr"},
		},
		"after a gap": {
			Command{Stdout: Stream{Head: []byte("a"), Tail: []byte("b\xff"), Omitted: 1}},
			[]string{"lossy"},
		},
		"a literal U+FFFD": {
			Command{Stdout: newTextStream("\uFFFD")},
			nil,
		},
		"a split character": {
			Command{Stdout: Stream{Head: []byte("€"[:1]), Tail: []byte("€"[2:]), Omitted: 1}},
			nil,
		},
		"base64": {
			Command{Stdout: newTextStream("\xff"), IsBase64: true},
			nil,
		},
	} {
		content, text := renderCommand(test.command)
		if content.Lossy != (test.expectedPhrases != nil) || strings.Contains(text, "lossy") != content.Lossy {
			t.Errorf("%s: lossy is %v with the text %q", name, content.Lossy, text)
		}
		for _, phrase := range test.expectedPhrases {
			if !strings.Contains(content.Notes, phrase) || !strings.Contains(text, phrase) {
				t.Errorf("%s: expected %q in both %q and %q", name, phrase, content.Notes, text)
			}
		}
	}
}

func TestResult_EncodesEachSideOfAGapInBase64(t *testing.T) {
	content, _ := renderCommand(Command{Stdout: Stream{Head: []byte{0xe2}, Tail: []byte{0x82}, Omitted: 5}, IsBase64: true})
	if content.Stdout != "4g==\n[... 5 bytes omitted ...]\ngg==" || !content.Truncated || content.Encoding != "base64" {
		t.Errorf("got %+v", content)
	}
}

func TestResult_GapOfUnknownSizeIsTruncated(t *testing.T) {
	const marker = "\n[... an unknown number of bytes omitted ...]\n"
	for _, size := range []int64{0, -1} {
		command := Command{Stdout: NewStream([]byte("ab€"[:4]), &cloudshellv1.Gap{Offset: 1, Size: size}), Job: "j"}
		content, _ := renderCommand(command)
		if !content.Truncated || !strings.HasPrefix(content.Stdout, "a"+marker+"b") || !strings.Contains(content.Notes, "lost") {
			t.Errorf("size %d: got %+v", size, content)
		}

		command.NextOffset = new(int64(4))
		page, _ := renderCommand(command.AsPage(0))
		if !page.Truncated || page.Stdout != "a"+marker+"b" || *page.NextOffset != 2 {
			t.Errorf("size %d: got the page %+v", size, page)
		}
	}
	content, _ := renderCommand(Command{Stdout: NewStream([]byte("ab"), (*cloudshellv1.Gap)(nil))})
	if content.Truncated {
		t.Error("output without a gap is truncated")
	}
}

func TestResult_StatesTheStartingDirectory(t *testing.T) {
	content, text := renderCommand(Command{Job: "j", Directory: "/home/a b", Running: true})
	if content.Directory != "/home/a b" || !strings.Contains(text, `started in "/home/a b"`) {
		t.Errorf("got %+v and %q", content, text)
	}
}
