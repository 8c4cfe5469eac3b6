package diagnose

import (
	"net/http"
	"slices"
	"testing"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/services/cloudshell/internal/dispatch"
)

func TestListSteps_CoversOnlyTheProfilesBackends(t *testing.T) {
	dispatcher := dispatch.New(dispatch.Config{Transport: &http.Transport{}})
	defer dispatcher.Close()
	for profile, expected := range map[*policy.Profile][]string{
		{Azure: policy.AzureRead}: {"Azure sign-in", "Sandboxed az"},
		{Azure: policy.AzureFull}: {
			"Azure sign-in", "Cloud Shell settings", "Resource provider", "Console", "Terminal", "Command",
		},
	} {
		call, release, err := dispatcher.NewCall(t.Context(), &admission.Call{Caller: auth.Local, Profile: profile})
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, step := range (&checker{call: call}).listSteps() {
			names = append(names, step.name)
		}
		release()
		if !slices.Equal(names, expected) {
			t.Errorf("%v: got %q, expected %q", profile.Azure, names, expected)
		}
	}
}
