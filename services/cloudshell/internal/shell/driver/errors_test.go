package driver

import (
	"strings"
	"testing"
)

func TestErrorCodes_OccurInScripts(t *testing.T) {
	for _, code := range []Error{
		ErrDuplicateJob, ErrStoreDeleted, ErrStoreUnwritable, ErrSessionMissing, ErrTooManyJobs, ErrTooManySessions,
		ErrPerlMissing,
	} {
		if !strings.Contains(buildDriverSource(), string(code)) {
			t.Errorf("no script sends the error code %q", string(code))
		}
	}
}
