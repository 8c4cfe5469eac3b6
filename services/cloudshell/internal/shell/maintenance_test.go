package shell

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/driver"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/timing"
)

func TestFindExpiredJobs_AppliesAgeSizeAndCountLimits(t *testing.T) {
	newInfo := func(id string, state driver.State, timeSinceExit time.Duration, byteCount int64) driver.JobInfo {
		const duration = 3 * time.Hour
		return driver.JobInfo{
			Job: driver.JobID(id), State: state, Duration: duration, Age: duration + timeSinceExit, Bytes: byteCount,
		}
	}
	var tooMany []driver.JobInfo
	for i := range jobs.MaxFinishedCount + 1 {
		tooMany = append(tooMany, newInfo(strconv.Itoa(i), driver.Ended, time.Hour-time.Duration(i), 1))
	}
	for name, test := range map[string]struct {
		infos    []driver.JobInfo
		expected []driver.JobID
	}{
		"age": {[]driver.JobInfo{
			newInfo("retained", driver.Ended, time.Hour, 1),
			newInfo("old", driver.Ended, 3*time.Hour, 1),
			newInfo("lost", driver.Lost, 4*time.Hour, 1),
		}, []driver.JobID{"old", "lost"}},
		"size": {[]driver.JobInfo{
			newInfo("older", driver.Ended, time.Hour, 600<<20),
			newInfo("newer", driver.Ended, 10*time.Minute, 600<<20),
		}, []driver.JobID{"older"}},
		"count": {tooMany, []driver.JobID{"0"}},
		"running or recently finished": {[]driver.JobInfo{
			newInfo("running", driver.Running, 0, 2<<30),
			newInfo("recent", driver.Ended, time.Minute, 2<<30),
		}, nil},
	} {
		if actual := findExpiredJobs(test.infos, timing.Default()); !slices.Equal(actual, test.expected) {
			t.Errorf("%s: got %v, expected %v", name, actual, test.expected)
		}
	}
}
