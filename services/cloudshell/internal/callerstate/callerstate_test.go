package callerstate_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/credential"
	"github.com/azshelter/azshelter/services/cloudshell/internal/callerstate"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/console"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/timing"
	"github.com/azshelter/azshelter/services/cloudshell/internal/toolrunner"
)

type staticTokens struct{ credential.TokenProvider }

func (staticTokens) GetToken(context.Context, string) (string, error) { return "token", nil }

func TestReleaseIdle_DeletesTokensAfterIdleTimeout(t *testing.T) {
	timings := timing.Default()
	state := callerstate.New(callerstate.Config{
		Console:          console.Config{Transport: &http.Transport{}, Timing: timings},
		ToolRunner:       toolrunner.New(toolrunner.Config{}),
		SessionCopyQuota: shell.NewSessionCopyQuota(),
	})
	defer state.Close()
	state.ShellTokens.Set(staticTokens{})

	canEvict := state.ReleaseIdle(timings.IdleTimeout - 1)
	if _, err := state.ShellTokens.GetToken(t.Context(), "audience"); canEvict || err != nil {
		t.Errorf("before IdleTimeout: canEvict is %t, and GetToken returned %v", canEvict, err)
	}
	canEvict = state.ReleaseIdle(timings.IdleTimeout)
	if _, err := state.ShellTokens.GetToken(t.Context(), "audience"); !canEvict || err == nil {
		t.Errorf("after IdleTimeout: canEvict is %t, and GetToken returned %v", canEvict, err)
	}
}
