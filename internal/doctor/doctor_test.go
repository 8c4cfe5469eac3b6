package doctor

import (
	"strings"
	"testing"
)

func TestPrint_IndentsDetailAndRecordsFailure(t *testing.T) {
	var output strings.Builder
	printer := Printer{Out: &output}
	printer.Print(Check{Name: "first", HasFailed: true, Detail: "cause\nfix"})
	printer.Print(Check{Name: "second", Detail: "value"})
	const expected = "FAIL  first: cause\n        fix\nok    second: value\n"
	if output.String() != expected || !printer.Failed {
		t.Errorf("got %q with Failed %v, expected %q", &output, printer.Failed, expected)
	}
}
