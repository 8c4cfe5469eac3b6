package shell

import (
	"errors"
	"strings"

	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/driver"
)

// verifyBeforeRetryMessage follows the report of an unknown outcome.
const verifyBeforeRetryMessage = "Check what the command did before running it again."

var (
	errUnwritable = errcode.ConsoleUnusable.Rejectf("azshelter cannot write to its directory in Cloud Shell's " +
		"temporary directory, which may be full. To free disk space, send a command of less than 128 KiB including stdin. " +
		"If that also fails, free space from another terminal, or restart Cloud Shell in the portal.")
	errSessionLost = errcode.SessionLost.Rejectf("The session's file in Cloud Shell was deleted again after it was " +
		"restored. Check that no job is deleting temporary files, then send the command again.")
	errOwnerChanged = errcode.Unreachable.Rejectf("The Azure user changed while the terminal was opening. Try again.")
)

// convertStartError converts an error of [driver.Start] to a typed error.
func convertStartError(err error) error {
	switch {
	case errors.Is(err, driver.ErrStoreUnwritable):
		return errUnwritable
	case errors.Is(err, driver.ErrPerlMissing):
		return errcode.ConsoleUnusable.Rejectf("Cloud Shell has no perl in /usr/bin or /bin, " +
			"which azshelter needs to store output.")
	case errors.Is(err, driver.ErrResponseTimeout):
		return errcode.ConsoleUnusable.Rejectf("Cloud Shell opened a terminal, but its shell does not respond to commands. " +
			"Check that ~/.bashrc in Cloud Shell does not wait for input.")
	}
	return errcode.Unreachable.Rejectf("Cloud Shell's terminal closed during start-up (%v). "+
		"Check that ~/.bashrc in Cloud Shell does not exit, then try again.", err)
}

// convertDriverError converts the driver's rejection of a request to a typed error. It returns other errors unchanged.
func convertDriverError(err error) error {
	switch {
	case errors.Is(err, driver.ErrStoreUnwritable):
		return errUnwritable
	case errors.Is(err, driver.ErrTooManyJobs):
		return errcode.TooManyJobs.Rejectf("%d jobs are running, which is the limit. Wait for one to finish, or cancel one.",
			jobs.MaxRunningCount)
	case errors.Is(err, driver.ErrTooManySessions):
		return errcode.InvalidRequest.Rejectf("There are 1,000 sessions, which is the limit. Use the name of an existing one.")
	case errors.Is(err, driver.ErrSessionMissing):
		return errSessionLost
	}
	return err
}

// checkJobStatus returns an error if status means that the job has no result.
func checkJobStatus(conn *connection, jobID driver.JobID, status driver.Status) error {
	switch {
	case status.State == driver.Absent && !conn.IsLocalJob(jobID):
		return errcode.JobLost.Rejectf("The Cloud Shell container was replaced, or its temporary files deleted, so the "+
			"outcome of job %s is unknown. %s", jobID, verifyBeforeRetryMessage)
	case status.State == driver.Absent:
		return errcode.JobNotFound.Rejectf("Cloud Shell has no record of job %s. List the jobs to see their IDs.", jobID)
	case status.State == driver.Removed:
		return errcode.JobNotFound.Rejectf("Job %s has finished, and its output has been deleted.", jobID)
	case status.Has(driver.NotLoaded):
		return newSessionLoadError(status.Flags[driver.NotLoaded][0])
	}
	return nil
}

// newSessionLoadError formats the detail of a NotLoaded flag: a session key, a space, and the key's value.
func newSessionLoadError(detail string) error {
	const untilReconnect = "Every command in this session is rejected until you call azure_shell_reconnect " +
		"(Reconnect in gRPC), which"
	key, value, _ := strings.Cut(strings.ToValidUTF8(detail, "\uFFFD"), " ")
	switch key {
	case "cwd":
		return errcode.SessionLost.Rejectf("The session's directory %q does not exist or is not accessible: it was deleted, "+
			"or the Cloud Shell container was replaced. %s moves the session to the home directory.",
			strings.TrimSuffix(value, "\n"), untilReconnect)
	case driver.MissingStateKey:
		return errcode.SessionLost.Rejectf("The Cloud Shell container was replaced, or its temporary files deleted, and the "+
			"session's state exceeded the memory limit for copies. %s starts it again, empty, in the home directory.",
			untilReconnect)
	}
	return errcode.SessionLost.Rejectf("The session's %s could not be restored. %s drops it.",
		describeSessionKey(key), untilReconnect)
}

func describeSessionKey(key string) string {
	if name, ok := strings.CutPrefix(key, "var:"); ok {
		return "variable " + name
	}
	if name, ok := strings.CutPrefix(key, "func:"); ok {
		return "function " + name
	}
	return key
}
