package toolrunner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/internal/redact"
	"github.com/azshelter/azshelter/internal/rpcerror"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/credential"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/gateway"
)

// signalTimeout is how long az has to exit after each signal. Jobs in Cloud Shell have the same time.
const signalTimeout = 5 * time.Second

// Job is one run of az. It is safe for concurrent use.
type Job struct {
	stored  *jobs.Job[*Job]
	tokens  credential.SwappableProvider
	session *gateway.Session
	// closeCtx is cancelled by CallerJobs.Close.
	closeCtx context.Context
	// closeStream cancels the stream, which makes exec kill az.
	closeStream context.CancelFunc

	sendMu sync.Mutex // serializes stream.Send
	stream execv1.ExecService_StreamClient

	// mu guards the fields below, and orders their updates and those of tokens with stored.Finish.
	mu          sync.Mutex
	isCancelled bool
	isDetached  bool
}

// ID returns the job ID.
func (j *Job) ID() string { return j.stored.ID() }

// Requests returns the job's Azure requests so far, in the format of the audit log.
func (j *Job) Requests() []string { return j.session.Requests() }

// Err returns the error with which the job was rejected or lost, or nil.
func (j *Job) Err() error { return j.stored.Err() }

// Detach records that the call which started the job is returning. It reports whether the job is still running,
// in which case Command.OnDetachedExit is called when it finishes.
func (j *Job) Detach() (isRunning bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.isDetached = j.stored.IsRunning()
	return j.isDetached
}

// Read waits for the job as options specify, and returns its result.
func (j *Job) Read(ctx context.Context, options jobs.ReadOptions) (*jobs.Result, error) {
	if j.stored.Wait(ctx, options) != nil {
		return nil, errcode.WithJobID(errcode.FromContextError(ctx), j.ID(), rpcerror.ExecutionUnknown)
	}
	snapshot := j.stored.Snapshot(options.Offset)
	// The output of a lost job may show its progress, so if there is any, the error is reported in the notice.
	if snapshot.Exit.Err != nil && snapshot.StoredByteCount == 0 {
		return nil, snapshot.Exit.Err
	}
	result := snapshot.Result
	result.Notice = j.formatNotice(snapshot)
	return &result, nil
}

func (j *Job) formatNotice(snapshot jobs.Snapshot) string {
	messages := slices.Concat(j.session.Denials(), snapshot.Exit.Notes)
	if count := j.session.RedactedCount(); count > 0 {
		messages = append(messages, fmt.Sprintf("Access is read-only, so azshelter replaced secrets in Azure's responses "+
			"with %s. Redacted values: %d.", redact.Placeholder, count))
	}
	if snapshot.IsOutputDiscarded {
		messages = append(messages, fmt.Sprintf("The end of the output was not kept, because running jobs store at most "+
			"%d MiB per caller and %d MiB in total. Filter it with --query.", jobs.MaxCallerBytes>>20, jobs.MaxTotalBytes>>20))
	}
	j.mu.Lock()
	isCancelled := j.isCancelled
	j.mu.Unlock()
	if snapshot.Exit.Err != nil {
		messages = append(messages, errcode.Message(snapshot.Exit.Err))
	} else if !snapshot.Result.IsRunning && (isCancelled || snapshot.Exit.Code == nil) {
		messages = append(messages, "az was stopped. "+operationMayContinueMessage)
	}
	return strings.ToValidUTF8(strings.Join(messages, " "), "")
}

// cancel sends SIGTERM and then SIGKILL. ctx limits only the final read.
func (j *Job) cancel(ctx context.Context) (*jobs.Result, error) {
	j.mu.Lock()
	j.isCancelled = j.isCancelled || j.stored.IsRunning()
	j.mu.Unlock()
	// send blocks if exec does not receive. Closing the stream unblocks it and ends the job.
	defer time.AfterFunc(3*signalTimeout, j.closeStream).Stop()
	for _, signal := range []execv1.Signal{execv1.Signal_SIGNAL_TERM, execv1.Signal_SIGNAL_KILL} {
		// This fails if the job has already finished.
		_ = j.send(&execv1.StreamRequest{Event: &execv1.StreamRequest_Signal{Signal: signal}})
		_ = j.stored.Wait(context.Background(), jobs.ReadOptions{Timeout: signalTimeout})
	}
	j.closeStream()
	return j.Read(ctx, jobs.ReadOptions{Timeout: signalTimeout})
}

func (j *Job) setTokens(tokens credential.TokenProvider) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.stored.IsRunning() {
		j.tokens.Set(tokens)
	}
}

// finish releases the job's tokens and stores exit.
func (j *Job) finish(exit jobs.Exit) (isDetached bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.tokens.Clear()
	j.stored.Finish(exit)
	return j.isDetached
}
