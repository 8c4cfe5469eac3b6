// Package diagnose contains the Azure checks of `azshelter doctor`.
package diagnose

import (
	"context"
	"iter"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/internal/doctor"
	"github.com/azshelter/azshelter/services/cloudshell/internal/dispatch"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

// RunChecks checks each step from authentication to running az, as the local user, and stops at the first failure.
// If shouldOnboard is true, it creates Cloud Shell settings for a user who has none.
func RunChecks(
	ctx context.Context, controller *admission.Controller, dispatcher *dispatch.Dispatcher, shouldOnboard bool,
) iter.Seq[doctor.Check] {
	return func(yield func(doctor.Check) bool) {
		principal, err := controller.Authenticate(ctx, "")
		if err != nil || principal.Profile == nil {
			yield(doctor.Check{Name: "Azure", Detail: "Callers authenticate individually, so there is no local user to check."})
			return
		}
		if reason := dispatcher.GetUnavailableReason(principal.Profile); reason != "" {
			yield(doctor.Check{Name: "Azure", Detail: reason})
			return
		}
		call, release, err := dispatcher.NewCall(ctx, controller.StartAudit(ctx, principal, audit.Record{}))
		if err != nil {
			yield(doctor.Check{Name: "Azure", HasFailed: true, Detail: errcode.Message(err)})
			return
		}
		defer release()
		checker := &checker{call: call, shouldOnboard: shouldOnboard}
		for _, step := range checker.listSteps() {
			detail, err := step.run(ctx)
			if err != nil {
				yield(doctor.Check{Name: step.name, HasFailed: true, Detail: errcode.Message(err)})
				return
			}
			if !yield(doctor.Check{Name: step.name, Detail: detail}) {
				return
			}
		}
	}
}
