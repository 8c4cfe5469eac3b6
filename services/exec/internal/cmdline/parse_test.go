package cmdline_test

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/azshelter/azshelter/services/exec/internal/cmdline"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
)

func init() { _ = flag.Set("rapid.seed", "1") }

var operators = []string{"|", "&&", "||", ";", "<", ">", ">>", "2>", "2>>", "2>&1", "2>/dev/null"}

// formatArgs is the inverse of Parse, written from the documentation.
func formatArgs(list cmdline.CommandList) (args []string) {
	escape := func(arg string) string {
		if slices.Contains(operators, strings.TrimLeft(arg, `\`)) {
			return `\` + arg
		}
		return arg
	}
	for _, pipeline := range list {
		separator := pipeline.After
		for _, stage := range pipeline.Stages {
			args = append(args, string(separator))
			separator = cmdline.Pipe
			for _, arg := range stage.Args {
				args = append(args, escape(arg))
			}
			for _, redirection := range stage.Redirections {
				args = append(args, string(redirection.Operator))
				if redirection.Operator != cmdline.StderrToStdout && redirection.Operator != cmdline.StderrToNull {
					args = append(args, escape(redirection.Path))
				}
			}
		}
	}
	return args[1:]
}

func TestParse_RoundTripsEveryCommandList(t *testing.T) {
	arg := rapid.StringMatching(`\\{0,2}(2?[|&;<>]{1,2}|2>&1|2>/dev/null|[a-z $*'"\n]{1,3})`)
	redirection := rapid.Custom(func(t *rapid.T) cmdline.Redirection {
		path := arg.Draw(t, "path")
		return rapid.SampledFrom([]cmdline.Redirection{
			{Operator: cmdline.Input, Path: path}, {Operator: cmdline.Output, Path: path}, {Operator: cmdline.Append, Path: path},
			{Operator: cmdline.StderrOutput, Path: path}, {Operator: cmdline.StderrAppend, Path: path},
			{Operator: cmdline.StderrToStdout, Path: cmdline.Stdout}, {Operator: cmdline.StderrToNull, Path: os.DevNull},
		}).Draw(t, "redirection")
	})
	stage := rapid.Custom(func(t *rapid.T) cmdline.Stage {
		operands := rapid.SliceOfN(rapid.OneOf(arg, rapid.Just("")), 0, 4)
		return cmdline.Stage{
			Args:         append([]string{arg.Draw(t, "name")}, operands.Draw(t, "operands")...),
			Redirections: append([]cmdline.Redirection(nil), rapid.SliceOfN(redirection, 0, 2).Draw(t, "redirections")...),
		}
	})
	pipeline := rapid.Custom(func(t *rapid.T) cmdline.Pipeline {
		return cmdline.Pipeline{
			After:  rapid.SampledFrom([]cmdline.Operator{cmdline.And, cmdline.Or, cmdline.Sequence}).Draw(t, "after"),
			Stages: rapid.SliceOfN(stage, 1, 3).Draw(t, "stages"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		expected := cmdline.CommandList(rapid.SliceOfN(pipeline, 1, 4).Draw(t, "list"))
		expected[0].After = cmdline.Sequence
		actual, err := cmdline.Parse(formatArgs(expected))
		if diff := cmp.Diff(expected, actual); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
	})
}

// checkArgsArePreserved checks that Parse either rejects args or preserves each of them.
func checkArgsArePreserved(t rapid.TB, args []string) {
	list, err := cmdline.Parse(args)
	if err != nil {
		if errcode.GetCode(err) != errcode.InvalidRequest {
			t.Fatalf("%q returned %v", args, err)
		}
		return
	}
	if last := args[len(args)-1]; last == "|" || last == ";" {
		args = args[:len(args)-1]
	}
	formatted := formatArgs(list)
	if !slices.Equal(slices.Sorted(slices.Values(formatted)), slices.Sorted(slices.Values(args))) {
		t.Fatalf("%q was parsed as %q", args, formatted)
	}
	for stage := range list.Stages() {
		if stage.Args[0] == "" {
			t.Fatalf("%q has a stage without a program", args)
		}
	}
}

func TestParse_PreservesEveryArgument(t *testing.T) {
	arg := rapid.SampledFrom(append([]string{"a", "b", "c", "d", "e", "f", "", `\;`, `\\|`, "a|b", "&"}, operators...))
	rapid.Check(t, func(t *rapid.T) { checkArgsArePreserved(t, rapid.SliceOfN(arg, 0, 8).Draw(t, "args")) })
}

func FuzzParse(f *testing.F) {
	f.Add(`a < in | b \; >> out && c || d ; e |`)
	f.Add("| > >")
	f.Fuzz(func(t *testing.T, line string) { checkArgsArePreserved(t, strings.Split(line, " ")) })
}

func TestParse_RejectsInvalidSyntax(t *testing.T) {
	for line, expected := range map[string]string{
		"":                                      "Empty command.",
		"> f":                                   "Empty command.",
		"| a":                                   "Empty command before pipe operator",
		"; a":                                   "Unexpected shell operator: ;",
		"a ; ; b":                               "Unexpected shell operator: ;",
		"a ||":                                  "Unexpected shell operator: ||",
		"a <":                                   "Missing path for input redirection",
		"a >>":                                  "Missing path for output redirection",
		"a 2>":                                  "Missing path for output redirection",
		"a > 2>&1":                              "consecutive operators",
		"a 2> &1":                               "Write 2>&1 as one element",
		"a > > f":                               "Invalid redirection syntax: consecutive operators",
		"a > | b":                               "Invalid redirection target: operator found",
		"a \x00":                                "zero byte",
		"a " + strings.Repeat("x", 128<<10):     "over the limit of 131071",
		strings.Repeat("argument ", 120_000):    "over the limit of 1048576",
		strings.Repeat("a | ", 256) + "a":       "more than 256 programs",
		"a" + strings.Repeat(" > f", 17) + " b": "more than 16 redirections",
	} {
		_, err := cmdline.Parse(strings.Split(line, " "))
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.40q returned %v", line, err)
		}
	}
}
