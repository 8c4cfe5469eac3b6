package exec

import (
	"github.com/azshelter/azshelter/internal/doctor"
	"github.com/azshelter/azshelter/services/exec/internal/diagnose"
)

// Summary returns one line that says whether commands can run, and why.
func (s *Service) Summary() string { return s.newReporter().FormatSummary() }

// Diagnose reports on the sandbox, and on the local user's directories and whitelisted programs.
func (s *Service) Diagnose() []doctor.Check { return s.newReporter().ListChecks() }

func (s *Service) newReporter() diagnose.Reporter {
	return diagnose.Reporter{
		Callers:             s.callers,
		LocalProfile:        s.findLocalProfile(),
		Source:              s.source,
		EphemeralWorkspaces: s.config.EphemeralWorkspaces,
	}
}
