package toolrunner

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

func TestSplitArgs_MatchesBash(t *testing.T) {
	for _, commandLine := range []string{
		`az`,
		`az group list;`,
		"az group \\\n  list # all of them\n",
		`az vm list --query "[?tags.env=='prod'].{name: name, size: hardwareProfile.vmSize}" -o table`,
		"az vm list --query '[?count > `3`] | [0]'",
		`az vm list --query [].name`,
		`az vm list --query [].{a:x,b:y}`,
		`az tag create --tags a=b "c d"=e\ f '' "" g=\$h "i=\"\$j\" \k" $'l\tm\x41' n#o é`,
		`az rest --body @body.json --url 'https://management.azure.com/x?a=b&$top=1' '|' \; '&&' 100$`,
		`az login --help`,
	} {
		bash := exec.CommandContext(t.Context(), "bash", "--norc", "-f", "-c", `az() { printf '%s\0' az "$@"; }; `+commandLine)
		output, err := bash.Output()
		if err != nil {
			t.Fatal(err)
		}
		expected := strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00")
		if actual, err := splitArgs(commandLine); err != nil || !slices.Equal(actual, expected) {
			t.Errorf("%s\n     got %q, %v\nexpected %q", commandLine, actual, err, expected)
		}
	}
}

func TestSplitArgs_RejectsShellSyntaxWithAHint(t *testing.T) {
	for commandLine, expectedHint := range map[string]string{
		`az group list | grep x`:                          "--query",
		`az group list && az vm list`:                     "call of its own",
		"az group list\naz vm list":                       "call of its own",
		`az group list > groups.json`:                     "redirection",
		`az group list 2>&1`:                              "redirection",
		`az group list &`:                                 "an &",
		`az group show -n $GROUP`:                         "variable",
		`az group show -n "a${GROUP}"`:                    "variable",
		`az group show -n "$(cat name)"`:                  "substitution",
		"az vm list --query \"[?a>`3`]\"":                 "backticks",
		`az rest --body @<(cat x)`:                        "substitution",
		`az group show -n $((1+1))`:                       "shell syntax",
		`az bicep build -f ~/main.bicep`:                  "relative to the workspace",
		`az group show -n 'open`:                          "Check its quotes",
		`az group list --query length(@)`:                 "Check its quotes",
		`az () { :; }`:                                    "shell syntax",
		`az tag create {1..99999999999}`:                  "expands to more",
		`az tag create {1..99}{1..99}{1..99}`:             "expands to more",
		`az login --identity`:                             "signed in already",
		`az extension add --name x`:                       "operator installed",
		`az ` + strings.Repeat("$(", maxCommandLineBytes): "limit",
	} {
		_, err := splitArgs(commandLine)
		if errcode.GetCode(err) != errcode.InvalidRequest || !strings.Contains(errcode.Message(err), expectedHint) {
			t.Errorf("%.100s: expected %q, got %v", commandLine, expectedHint, err)
		}
	}
}
