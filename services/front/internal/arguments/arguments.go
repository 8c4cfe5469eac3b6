// Package arguments parses a tool call's arguments leniently, to accept what real clients send: numbers and arrays
// may be encoded as strings, and null is equivalent to an omitted argument.
package arguments

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"google.golang.org/protobuf/types/known/durationpb"
)

const (
	// maxExactInteger is the limit up to which a float64 represents every integer.
	maxExactInteger = 1 << 53
	// maxDurationSeconds exceeds any timeout limit, and does not overflow time.Duration.
	maxDurationSeconds = 1e9
)

// reservedNames are rejected when a tool's schema does not define them, because ignoring one would run a different
// command than the caller intended. Other unknown arguments are ignored, since some clients add their own.
// The names are in the form that normalizeName returns.
var reservedNames = []string{
	"args", "arguments", "argv", "options", "flags", "dryrun", "whatif",
	"cwd", "dir", "directory", "workdir", "workingdir", "workingdirectory", "currentdirectory",
	"env", "envs", "envvars", "environment", "environmentvariables", "variables",
	"input", "stdin", "session", "sessionname", "shell",
	"subscription", "subscriptionid", "resourcegroup", "tenant", "tenantid",
}

var separatorRemover = strings.NewReplacer("_", "", "-", "")

func normalizeName(name string) string {
	return strings.ToLower(separatorRemover.Replace(name))
}

// Arguments provides typed access to the arguments of one tool call. Its accessors record the first validation error,
// which Err returns.
type Arguments struct {
	values map[string]jsontext.Value
	err    error
}

// Parse decodes raw, and checks it against schema for missing required arguments and for reservedNames.
func Parse(raw jsontext.Value, schema *jsonschema.Schema) *Arguments {
	a := &Arguments{}
	if len(raw) > 0 {
		if err := json.Unmarshal(raw, &a.values); err != nil {
			a.err = convertDecodeError(err)
		}
	}
	for _, name := range schema.Required {
		if !a.Has(name) {
			a.recordError(name, "is a required property")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(a.values)) {
		if schema.Properties[name] == nil && a.Has(name) && slices.Contains(reservedNames, normalizeName(name)) {
			validNames := cmp.Or(strings.Join(schema.PropertyOrder, ", "), "none")
			a.recordError(name, "is not an argument of this tool, which accepts: "+validNames)
		}
	}
	return a
}

// convertDecodeError returns an error that names the invalid argument. Duplicate names and invalid Unicode are
// rejected, because repairing them could change the command.
func convertDecodeError(err error) error {
	syntaxErr, isSyntaxError := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !isSyntaxError:
		return errors.New("the arguments must be a JSON object")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("'%s' is given twice", syntaxErr.JSONPointer.LastToken())
	default:
		path := strings.TrimPrefix(string(syntaxErr.JSONPointer), "/")
		return fmt.Errorf("'%s' is not valid JSON text: check for invalid UTF-8 or an unpaired surrogate", path)
	}
}

// Err returns the first error of Parse or of an accessor.
func (a *Arguments) Err() error { return a.err }

// Has reports whether the argument is present and not null.
func (a *Arguments) Has(name string) bool {
	raw, found := a.values[name]
	return found && string(raw) != "null"
}

// String returns a string argument, or "" if it is missing.
func (a *Arguments) String(name string) string {
	if !a.Has(name) {
		return ""
	}
	text, ok := decodeScalar(a.values[name])
	if !ok {
		a.recordError(name, "must be a string")
	}
	return text
}

// Bytes is like String, but decodes a large value with fewer scans and copies.
func (a *Arguments) Bytes(name string) []byte {
	raw := a.values[name]
	if raw.Kind() == '"' {
		if text, err := jsontext.AppendUnquote(nil, raw); err == nil {
			return text
		}
	}
	return []byte(a.String(name))
}

// Enum returns an argument that must be one of allowedValues, ignoring case, or "" if it is missing.
func (a *Arguments) Enum(name string, allowedValues ...string) string {
	value := strings.ToLower(strings.TrimSpace(a.String(name)))
	if value != "" && !slices.Contains(allowedValues, value) {
		a.recordError(name, "must be "+strings.Join(allowedValues, " or "))
	}
	return value
}

// Strings returns an argument that is an array of strings, or a string that contains such an array as JSON.
func (a *Arguments) Strings(name string) []string {
	raw := a.values[name]
	if text, ok := decodeScalar(raw); ok {
		raw = jsontext.Value(text)
	}
	values, ok := decodeScalarArray(raw)
	if !ok && a.Has(name) {
		a.recordError(name, `must be an array of strings, such as ["ls", "-l"]`)
	}
	return values
}

// NonNegativeInt returns an integer argument, or nil if it is missing.
func (a *Arguments) NonNegativeInt(name string) *int64 {
	value, found := a.parseNonNegativeNumber(name)
	if !found {
		return nil
	}
	if value != math.Trunc(value) || value > maxExactInteger {
		a.recordError(name, "must be an integer")
	}
	return new(int64(value))
}

// Duration returns an argument that is a number of seconds, or nil if it is missing.
func (a *Arguments) Duration(name string) *durationpb.Duration {
	seconds, found := a.parseNonNegativeNumber(name)
	if !found {
		return nil
	}
	return durationpb.New(time.Duration(min(seconds, maxDurationSeconds) * float64(time.Second)))
}

// parseNonNegativeNumber treats a blank string as a missing argument.
func (a *Arguments) parseNonNegativeNumber(name string) (value float64, found bool) {
	text, isScalar := decodeScalar(a.values[name])
	text = strings.TrimSpace(text)
	if !a.Has(name) || isScalar && text == "" {
		return 0, false
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || value < 0 {
		a.recordError(name, "must be a number that is not negative")
		return 0, false
	}
	return value, true
}

func (a *Arguments) recordError(name, message string) {
	a.err = cmp.Or(a.err, fmt.Errorf("'%s' %s", name, message))
}

// decodeScalar returns the value of a JSON string, or the literal text of a JSON number. ok is false for other types.
func decodeScalar(raw jsontext.Value) (text string, ok bool) {
	if len(raw) == 0 {
		return "", false
	}
	if raw[0] == '"' {
		err := json.Unmarshal(raw, &text)
		return text, err == nil
	}
	isNumber := raw[0] == '-' || '0' <= raw[0] && raw[0] <= '9'
	return string(raw), isNumber
}

// decodeScalarArray applies decodeScalar to each element of a JSON array.
func decodeScalarArray(raw jsontext.Value) ([]string, bool) {
	var elements []jsontext.Value
	if err := json.Unmarshal(raw, &elements); err != nil {
		return nil, false
	}
	values := make([]string, len(elements))
	for i, element := range elements {
		value, ok := decodeScalar(element)
		if !ok {
			return nil, false
		}
		values[i] = value
	}
	return values, true
}
