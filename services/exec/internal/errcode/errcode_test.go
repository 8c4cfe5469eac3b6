package errcode_test

import (
	"errors"
	"testing"

	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
)

func TestFormatMessage_NamesSettingsForTheSource(t *testing.T) {
	// The first argument is the caller's text, which must stay unchanged.
	err := errcode.CommandNotAllowed.Rejectf("Add %s to %s.", "ALLOW_COMMANDS", setting.Commands)
	for source, expected := range map[setting.Source]string{
		setting.Environment: "Add ALLOW_COMMANDS to ALLOW_COMMANDS.",
		setting.Profile:     "Add ALLOW_COMMANDS to your profile's commands.",
	} {
		if actual := errcode.FormatMessage(err, source); actual != expected {
			t.Errorf("source %d: got %q, expected %q", source, actual, expected)
		}
	}
}

func TestGetCode_IsUnknownForOtherErrors(t *testing.T) {
	if code := errcode.GetCode(errors.New("other")); code != errcode.Unknown {
		t.Errorf("got code %d, expected Unknown", code)
	}
}
