package limits_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/azshelter/azshelter/internal/limits"
)

func TestResolveTimeout_AppliesDefaultAndMaximum(t *testing.T) {
	for name, test := range map[string]struct {
		defaultTimeout time.Duration
		requested      *durationpb.Duration
		// expected is zero for an error.
		expected time.Duration
	}{
		"default":               {time.Second, nil, time.Second},
		"default above maximum": {time.Hour, nil, time.Minute},
		"requested":             {time.Second, durationpb.New(2 * time.Second), 2 * time.Second},
		"above maximum":         {time.Second, &durationpb.Duration{Seconds: 1 << 60}, time.Minute},
		"zero":                  {time.Second, durationpb.New(0), 0},
		"negative":              {time.Second, durationpb.New(-1), 0},
	} {
		callLimits := limits.CallLimits{DefaultTimeout: test.defaultTimeout, MaxTimeout: time.Minute}
		actual, err := callLimits.ResolveTimeout(test.requested)
		if actual != test.expected || (err != nil) != (test.expected == 0) {
			t.Errorf("%s: got %v and %v, expected %v", name, actual, err, test.expected)
		}
	}
}
