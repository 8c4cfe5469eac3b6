package exec

import (
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/services/exec/internal/authorize"
)

// Explain returns one line for each stage of command, which says whether profile allows it and by which rule. It uses
// the same check as Run, but does not look at what is installed.
func Explain(profile *policy.Profile, command []string) (lines []string, isAllowed bool) {
	return authorize.Explain(profile, newToolSet(Config{}).listAll(), command)
}
