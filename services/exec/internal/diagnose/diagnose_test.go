//go:build linux

package diagnose_test

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/services/exec/internal/callerstate"
	"github.com/azshelter/azshelter/services/exec/internal/diagnose"
)

func TestListChecks_FailsOnlyForAProblem(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	for name, test := range map[string]struct {
		commands       []policy.Command
		expectedFailed []string
		expectedPrefix string
	}{
		"no whitelist":    {nil, nil, "off: No commands are allowed."},
		"missing program": {[]policy.Command{{Name: "cat"}, {Name: "not-installed"}}, []string{"not-installed"}, "on, "},
	} {
		t.Run(name, func(t *testing.T) {
			profile := &policy.Profile{Commands: test.commands}
			callers, err := callerstate.NewManager(callerstate.Config{SandboxOptional: true, Logger: slog.Default()}, profile)
			if err != nil {
				t.Fatal(err)
			}
			defer callers.Close()
			reporter := diagnose.Reporter{Callers: callers, LocalProfile: profile}
			var failed []string
			for _, check := range reporter.ListChecks() {
				if check.HasFailed {
					failed = append(failed, check.Name)
				}
			}
			if !slices.Equal(failed, test.expectedFailed) {
				t.Errorf("the checks %q failed, expected %q", failed, test.expectedFailed)
			}
			if summary := reporter.FormatSummary(); !strings.HasPrefix(summary, test.expectedPrefix) {
				t.Errorf("got the summary %q, expected the prefix %q", summary, test.expectedPrefix)
			}
		})
	}
}
