package jsonrpccodec

import (
	"slices"
	"strings"
	"testing"
)

func TestOutline_FindsTheRequestIDs(t *testing.T) {
	long := strings.Repeat(`x\"}\\`, maxOutlineBytes/4)
	buildExpected := func(id any) string { return string(EncodeError(id, 1, "")) }
	for name, testCase := range map[string]struct{ message, expected string }{
		"id first":              {`{"id":7,"params":{"stdin":"` + long + `"}}`, buildExpected(7)},
		"id last":               {`{"params":{"id":1,"a":[{"id":2},"` + long + `"]},"id":"a\"]"}`, buildExpected(`a"]`)},
		"long top-level string": {`{"method":"` + long + `","id":0}`, buildExpected(0)},
		"byte order mark":       {"\uFEFF" + `{"id":7}` + "\r\n", buildExpected(7)},
		"invalid parameter":     {`{"params":{"timeout":NaN},"id":7}`, buildExpected(7)},
		"deep nesting":          {`{"params":` + strings.Repeat("[", 1e5) + strings.Repeat("]", 1e5) + `,"id":7}`, buildExpected(7)},
		"batch": {
			`[{"params":["` + long + `"],"id":1},{"method":"notifications/x"},3,{"id":"b"}]`,
			"[" + buildExpected(1) + "," + buildExpected("b") + "]",
		},
		"only a nested id":  {`{"params":{"id":1}}`, buildExpected(nil)},
		"id over the limit": {`{"id":"` + long + `"}`, buildExpected(nil)},
		"unterminated":      {`{"id":7,"params":{`, buildExpected(nil)},
		"not JSON":          {strings.Repeat("x", 2*maxOutlineBytes), buildExpected(nil)},
	} {
		var outline Outline
		for part := range slices.Chunk([]byte(testCase.message), 7) {
			outline.Append(part)
		}
		actual := string(outline.EncodeErrors(1, ""))
		if actual != testCase.expected || len(outline.text) > maxOutlineBytes {
			t.Errorf("%s: got %s from an outline of %d bytes, expected %s", name, actual, len(outline.text), testCase.expected)
		}
	}
}
