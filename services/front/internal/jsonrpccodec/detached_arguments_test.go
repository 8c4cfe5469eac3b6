package jsonrpccodec

import (
	"strings"
	"testing"
)

var largeString = `"` + strings.Repeat(`é\"}\n`, minDetachedBytes) + `"`

func formatCall(params string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + params + `}`
}

// formatLargeCall returns a call whose arguments are a large stdin followed by extraMembers.
func formatLargeCall(extraMembers string) string {
	return formatCall(`{"name":"t","arguments":{"stdin":` + largeString + extraMembers + `}}`)
}

// formatNestedCall returns a large call with the given total nesting depth.
func formatNestedCall(depth int) string {
	const argumentsDepth = 3
	return formatLargeCall(`,"a":` + strings.Repeat("[", depth-argumentsDepth) + strings.Repeat("]", depth-argumentsDepth))
}

func TestDetachArguments_SplitsALargeCall(t *testing.T) {
	expected := `{ "a":[{}], "arguments":{}, "stdin":` + largeString + ` }`
	for _, template := range []string{
		formatCall(`{"name":"t","arguments":@}`),
		formatCall(`{ "argum\u0065nts" : @ , "name":"t", "other":{} }`),
		formatCall(`{"name":"arguments","_meta":{"arguments":{},"progressToken":1},"arguments":@}`),
		`{"id":"params","x":{"arguments":{}},"params":{"arguments":@},"y":{"arguments":{}},"method":"tools/call"}`,
	} {
		remainder, arguments := DetachArguments([]byte(strings.Replace(template, "@", expected, 1)))
		if string(arguments) != expected || string(remainder) != strings.Replace(template, "@", argumentsPlaceholder, 1) {
			t.Errorf("%s: got %d bytes of arguments and the remainder %.200s", template, len(arguments), remainder)
		}
	}
}

func TestDetachArguments_LeavesOtherMessagesUnchanged(t *testing.T) {
	arguments := `"arguments":{"stdin":` + largeString + `}`
	call := formatLargeCall("")
	for name, message := range map[string]string{
		"small arguments":       formatCall(`{"arguments":{},"other":` + largeString + `}`),
		"other method":          strings.Replace(call, "tools/call", "prompts/get", 1),
		"batch":                 "[" + call + "]",
		"truncated":             call[:len(call)-1],
		"trailing value":        call + "{}",
		"invalid value":         formatLargeCall(`,"a":NaN`),
		"duplicate argument":    formatLargeCall(`,"stdin":""`),
		"duplicate arguments":   formatCall(`{` + arguments + `,"arguments":{}}`),
		"duplicate params":      formatCall(`{` + arguments + `},"params":{}`),
		"invalid UTF-8":         formatLargeCall(`,"a":"` + "\xff" + `"`),
		"unpaired surrogate":    formatLargeCall(`,"a":"\ud800"`),
		"capitalized params":    strings.Replace(call, "params", "Params", 1),
		"capitalized arguments": strings.Replace(call, "arguments", "Arguments", 1),
		"params array":          formatCall(`["arguments",{"stdin":` + largeString + `}]`),
		"arguments array":       formatCall(`{"arguments":[{"stdin":` + largeString + `}]}`),
		"numeric name":          formatCall(`{"name":1,` + arguments + `}`),
		"_meta array":           formatCall(`{"_meta":[],` + arguments + `}`),
		"overflow in _meta":     formatCall(`{"_meta":{"a":1e999},` + arguments + `}`),
	} {
		remainder, detached := DetachArguments([]byte(message))
		if detached != nil || string(remainder) != message {
			t.Errorf("%s: expected no change, got the remainder %.200s", name, remainder)
		}
	}
}

func TestDetachArguments_HasTheNestingLimitOfTheSDK(t *testing.T) {
	for depth, expected := range map[int]bool{maxNestingDepth: true, maxNestingDepth + 1: false} {
		message := []byte(formatNestedCall(depth))
		_, errorResponse := Decode(message)
		_, arguments := DetachArguments(message)
		if (errorResponse == nil) != expected || (arguments != nil) != expected {
			t.Errorf("depth %d: got %d bytes of arguments and the error response %q", depth, len(arguments), errorResponse)
		}
	}
}
