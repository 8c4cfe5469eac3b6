package toolrunner

import (
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/internal/rpcerror"
	"github.com/azshelter/azshelter/internal/textlimit"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

const (
	operationMayContinueMessage = "Azure may have continued the operations that it had accepted: " +
		"check before running the command again."
	// maxQuotedIDBytes limits a job ID from a request that an error message includes.
	maxQuotedIDBytes = 40
)

// convertStoreError converts an error of package jobs to a typed error.
func convertStoreError(err error, jobID string) error {
	jobID = textlimit.Truncate(jobID, maxQuotedIDBytes)
	switch {
	case errors.Is(err, jobs.ErrClosed):
		return errcode.ErrStopping
	case errors.Is(err, jobs.ErrTooManyJobs):
		return errcode.TooManyJobs.Rejectf("%d jobs are running, which is the limit. Wait for one to finish, or cancel one.",
			jobs.MaxRunningCount)
	case errors.Is(err, jobs.ErrOtherInstance):
		return errcode.JobLost.Errorf(rpcerror.ExecutionUnknown, "Job %q is unknown here: azshelter has restarted, or "+
			"another replica runs it. A sandboxed job ends with the service that started it. %s",
			jobID, operationMayContinueMessage)
	case errors.Is(err, jobs.ErrNotFound):
		return errcode.JobNotFound.Rejectf("There is no job %q, or it has been cleaned up. List the jobs to see their IDs.", jobID)
	}
	return err
}

// convertStreamError converts the error that ended the job's exec stream to a typed error.
func (j *Job) convertStreamError(err error) error {
	if err == nil {
		return nil
	}
	_, state := rpcerror.ParseErrorInfo(err)
	switch {
	case state == rpcerror.NotExecuted:
		return convertExecRejection(err)
	case j.closeCtx.Err() != nil:
		return errcode.JobLost.Errorf(state, "azshelter is stopping, which ended job %s. %s", j.ID(), operationMayContinueMessage)
	}
	return errcode.JobLost.Errorf(state, "Job %s ended because its connection to the exec service closed (%s). %s",
		j.ID(), errcode.SanitizeText(errcode.Message(err)), operationMayContinueMessage)
}

// convertExecRejection converts a gRPC error that occurred before az started to a typed error.
func convertExecRejection(err error) error {
	if status.Code(err) == codes.Canceled {
		return errcode.ErrStopping
	}
	return errcode.ExecRejected(status.Code(err)).Rejectf("The exec service, in whose sandbox az runs, did not start it: %s",
		errcode.Message(err))
}
