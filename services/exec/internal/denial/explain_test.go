//go:build linux

package denial_test

import (
	"strings"
	"testing"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/denial"
	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
)

func TestExplain_HintMatchesTheConfiguration(t *testing.T) {
	stderr := []byte("cat: /proc/self/status: Permission denied\n")
	for expected, explainer := range map[string]denial.Explainer{
		"Adding /proc to AZSHELTER_READ_PATHS":     {Source: setting.Environment},
		"Adding /proc to your profile's readPaths": {Source: setting.Profile},
		"cannot be granted /proc":                  {Source: setting.Profile, IsMultiCaller: true},
	} {
		notes := explainer.Explain([]denial.Context{{Directory: "/"}}, nil, stderr, true)
		if len(notes) != 1 || !strings.Contains(notes[0], expected) {
			t.Errorf("got %q, expected one note with %q", notes, expected)
		}
	}
}

func TestExplain_IgnoresErrorsThatTheRulesDoNotCause(t *testing.T) {
	directory := paths.Resolve(t.TempDir())
	contexts := []denial.Context{{Directory: directory, Rules: sandbox.Rules{Write: paths.Set{directory}}}}
	notes := denial.Explainer{}.Explain(contexts, nil, []byte("touch: cannot touch 'file': Permission denied\n"), true)
	if len(notes) > 0 {
		t.Errorf("got %q, expected no notes", notes)
	}
}

func TestExplain_OmitsDenialsWithoutEffect(t *testing.T) {
	recorded := []process.Denial{{Action: process.OpenSocket}}
	for hasFailed, expectedCount := range map[bool]int{false: 0, true: 1} {
		notes := denial.Explainer{}.Explain(nil, recorded, nil, hasFailed)
		if len(notes) != expectedCount {
			t.Errorf("hasFailed=%t: got %q, expected %d notes", hasFailed, notes, expectedCount)
		}
	}
}
