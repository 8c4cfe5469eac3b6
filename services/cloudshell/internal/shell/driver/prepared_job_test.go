//go:build linux

package driver

import (
	"os/exec"
	"strings"
	"testing"
)

func TestEscapeField_RoundTripsThroughPrintf(t *testing.T) {
	input := []byte(`\c \n \x41 %s`)
	for b := range 256 {
		input = append(input, byte(b), '0')
	}
	field := escapeField(string(input))
	if strings.ContainsFunc(field, func(c rune) bool { return c < ' ' || c > '~' || c == '|' }) {
		t.Errorf("field %q contains a separator or a non-printable byte", field)
	}
	decoded, err := exec.CommandContext(t.Context(), "bash", "-c", `printf %b "$1"`, "bash", field).Output()
	if err != nil || string(decoded) != string(input) {
		t.Errorf("got %q and %v, expected %q", decoded, err, input)
	}
}
