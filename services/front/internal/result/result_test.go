package result

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func newTextStream(text string) Stream { return Stream{Head: []byte(text)} }

func TestResult_TextContent(t *testing.T) {
	for name, test := range map[string]struct {
		command       Command
		expectedTexts []string
	}{
		"no output": {Command{ExitCode: new(int32(1))}, []string{"[exit code 1, 0 ms]"}},
		"both streams, in colour": {
			Command{
				Stdout:   newTextStream(" \x1b[1;31mred\x1b[0m\n\n"),
				Stderr:   newTextStream("a\nb\r\n"),
				ExitCode: new(int32(0)),
			},
			[]string{" red", "a\nb", "[exit code 0, 0 ms, terminal escape sequences removed, the 2 lines above are stderr]"},
		},
		"killed": {
			Command{Stdout: newTextStream("so far\n"), Killed: true, TimedOut: true, Notes: []string{"Timed out."}},
			[]string{"Timed out.\nso far\n[killed, 0 ms]"},
		},
		"a gap inside two characters": {
			Command{Stdout: Stream{Head: []byte("a€"[:3]), Tail: []byte("€b"[1:]), Omitted: 2}, ExitCode: new(int32(0))},
			[]string{
				"a\n[... 6 bytes omitted ...]\nb",
				"[exit code 0, 0 ms] The output is truncated: filter it, or redirect it to a file and read that in parts.",
			},
		},
	} {
		result := test.command.Result()
		var texts []string
		for _, item := range result.Content {
			texts = append(texts, item.(*mcp.TextContent).Text)
		}
		if diff := cmp.Diff(test.expectedTexts, texts); diff != "" || result.IsError != test.command.Killed {
			t.Errorf("%s: isError %v\n%s", name, result.IsError, diff)
		}
	}
}

func TestResult_StructuredContentIsExact(t *testing.T) {
	const output = "\x1b[31mred\x1b[0m\n\n"
	content, _ := renderCommand(Command{Stdout: newTextStream(output)})
	if content.Stdout != output || content.Running != nil {
		t.Errorf("got %+v", content)
	}
}
