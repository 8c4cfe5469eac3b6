package arguments

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

var testSchema = &jsonschema.Schema{
	Properties:    map[string]*jsonschema.Schema{"command": {}, "offset": {}, "shell": {}, "timeout": {}},
	PropertyOrder: []string{"command", "offset", "shell", "timeout"},
	Required:      []string{"command"},
}

func TestArguments_AcceptsValuesEncodedAsStrings(t *testing.T) {
	raw := `{"command":"[\"head\",-1]","timeout":" 1.5 ","offset":"","shell":"PWSH","cwd":null,"client_field":1}`
	args := Parse([]byte(raw), testSchema)
	if command := args.Strings("command"); !slices.Equal(command, []string{"head", "-1"}) {
		t.Errorf("command is %q", command)
	}
	if timeout := args.Duration("timeout").AsDuration(); timeout != 1500*time.Millisecond {
		t.Errorf("timeout is %s", timeout)
	}
	if offset := args.NonNegativeInt("offset"); offset != nil {
		t.Errorf("offset is %d, expected nil", *offset)
	}
	if shell := args.Enum("shell", "bash", "pwsh"); shell != "pwsh" {
		t.Errorf("shell is %q", shell)
	}
	if err := args.Err(); err != nil {
		t.Error(err)
	}
}

func TestArguments_ReportsTheFirstError(t *testing.T) {
	for raw, expected := range map[string]string{
		`[]`:                               "must be a JSON object",
		`{"command":null,"timeout":-1}`:    "'command' is a required property",
		`{"command":[],"command":[]}`:      "'command' is given twice",
		`{"command":["\ud800"]}`:           "'command/0' is not valid JSON text",
		`{"command":[true]}`:               "'command' must be an array of strings",
		`{"command":[],"Working-Dir":"/"}`: "'Working-Dir' is not an argument",
		`{"command":[],"timeout":"NaN"}`:   "'timeout' must be a number",
		`{"command":[],"offset":1.5}`:      "'offset' must be an integer",
		`{"command":[],"shell":"zsh"}`:     "'shell' must be bash or pwsh",
	} {
		args := Parse([]byte(raw), testSchema)
		args.Strings("command")
		args.Duration("timeout")
		args.NonNegativeInt("offset")
		args.Enum("shell", "bash", "pwsh")
		if err := args.Err(); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", raw, err, expected)
		}
	}
}

func TestArguments_BytesMatchesString(t *testing.T) {
	for _, value := range []string{`"a\n\u00e9\ud83d\ude00"`, `""`, `-1.5`, `null`, `true`, `["a"]`, `"\ud800"`} {
		raw := []byte(`{"command":[],"shell":` + value + `}`)
		stringArgs := Parse(raw, testSchema)
		bytesArgs := Parse(raw, testSchema)
		expected := stringArgs.String("shell")
		actual := string(bytesArgs.Bytes("shell"))
		if actual != expected || (bytesArgs.Err() == nil) != (stringArgs.Err() == nil) {
			t.Errorf("%s: got %q and %v, expected %q and %v", value, actual, bytesArgs.Err(), expected, stringArgs.Err())
		}
	}
}
