package shell

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/driver"
)

// newResult returns a result without output.
func newResult(jobID driver.JobID, snapshot driver.JobSnapshot) *jobs.Result {
	return &jobs.Result{
		Status:    convertStatus(jobID, snapshot.Status),
		Notice:    formatNotice(snapshot),
		Directory: strings.ToValidUTF8(cmp.Or(snapshot.Flags[driver.Directory]...), "\uFFFD"),
	}
}

func convertStatus(jobID driver.JobID, status driver.Status) jobs.Status {
	converted := jobs.Status{ID: string(jobID), IsRunning: status.State == driver.Running, Duration: status.Duration}
	if status.State == driver.Ended && !status.Has(driver.NotLoaded) {
		converted.ExitCode = new(status.ExitCode)
	}
	return converted
}

// formatNotice returns the diagnostics for the state and the flags of snapshot.
func formatNotice(snapshot driver.JobSnapshot) string {
	var messages []string
	if snapshot.State == driver.Lost {
		messages = append(messages, "The job is no longer running, but the process that records its exit was killed or "+
			"could not write, so its exit code is unknown. "+verifyBeforeRetryMessage)
	}
	for _, stream := range []driver.Stream{driver.Stdout, driver.Stderr} {
		loss := snapshot.ParseOutputLoss(stream)
		if loss.ByteCount > 0 {
			messages = append(messages, fmt.Sprintf("Part of the output was not kept, because %s: %d bytes of %s are missing, "+
				"the first at offset %d.", loss.Cause(), loss.ByteCount, stream, loss.FirstOffset))
		}
	}
	if snapshot.Has(driver.OutputTruncated) && !snapshot.Has(driver.OutputLost) {
		messages = append(messages, "Part of the output may be missing: a stream exceeded 1 GiB, "+
			"or Cloud Shell's disk was full.")
	}
	if snapshot.Has(driver.Unsaved) {
		messages = append(messages, "Any changes that the command made to the session's directory, variables and "+
			"functions were not saved.")
	}
	if snapshot.Has(driver.PartlySaved) {
		messages = append(messages, "The command's last changes to the session's directory, variables and functions, "+
			"such as those of its EXIT trap, may not have been saved.")
	}
	if snapshot.Has(driver.Oversize) {
		messages = append(messages, "The command's changes to the session were not saved, because a session stores "+
			"at most 1 MiB. Store large values in files.")
	}
	for _, name := range snapshot.Flags[driver.Unexported] {
		messages = append(messages, "The variable "+name+" was saved but is no longer exported, because execve would fail "+
			"with so large an environment variable.")
	}
	return strings.ToValidUTF8(strings.Join(messages, " "), "")
}
