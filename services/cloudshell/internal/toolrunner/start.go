package toolrunner

import (
	"context"
	"time"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/durationpb"

	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/gateway"
)

// jobTimeout equals the maximum run time of a job in Cloud Shell.
const jobTimeout = 4 * time.Hour

// Command is an az command line with the caller's credentials.
type Command struct {
	CommandLine string
	// BearerToken is the caller's token, which exec verifies again. It is empty if authentication is disabled.
	BearerToken  string
	AccessPolicy gateway.AccessPolicy
	// OnDetachedExit is called when the job finishes, if [Job.Detach] returned true.
	OnDetachedExit func(*Job)
}

// Start sends command to exec. Cancelling ctx interrupts the preparation, but does not stop the job.
func (c *CallerJobs) Start(ctx context.Context, command Command) (*Job, error) {
	request, err := c.buildRunRequest(ctx, command)
	if err != nil {
		return nil, err
	}
	job := &Job{closeCtx: c.store.Context()}
	job.tokens.Set(command.AccessPolicy.Tokens)
	command.AccessPolicy.Tokens = &job.tokens
	job.session = c.runner.gateway.Open(command.AccessPolicy)

	headers := metadata.MD{}
	if command.BearerToken != "" {
		headers.Set("authorization", "Bearer "+command.BearerToken)
	}
	streamCtx, cancelStream := context.WithCancel(metadata.NewOutgoingContext(context.WithoutCancel(ctx), headers))
	unregister := context.AfterFunc(job.closeCtx, cancelStream)
	job.closeStream = func() {
		unregister()
		cancelStream()
	}
	job.stream, err = c.runner.exec.Stream(streamCtx)
	if err != nil {
		job.closeStream()
		return nil, convertExecRejection(err)
	}
	job.stored = c.store.NewJob(command.CommandLine, job)

	// sendMu is locked before the job is stored, so that no signal is sent before the start message.
	job.sendMu.Lock()
	defer job.sendMu.Unlock()
	if err := c.store.Start(job.stored, func() { job.runStream(streamCtx, command.OnDetachedExit) }); err != nil {
		job.closeStream()
		return nil, convertStoreError(err, job.ID())
	}
	// If Send fails, Recv returns the cause.
	_ = job.stream.Send(&execv1.StreamRequest{Event: &execv1.StreamRequest_Start{Start: request}})
	_ = job.stream.Send(&execv1.StreamRequest{Event: &execv1.StreamRequest_CloseStdin{CloseStdin: true}})
	return job, nil
}

func (c *CallerJobs) buildRunRequest(ctx context.Context, command Command) (*execv1.RunRequest, error) {
	args, err := splitArgs(command.CommandLine)
	if err != nil {
		return nil, err
	}
	files, err := c.getAccountFiles(ctx, command.AccessPolicy.Tokens)
	if ctx.Err() != nil {
		return nil, errcode.FromContextError(ctx)
	}
	if err != nil {
		return nil, err
	}
	caBundle, err := c.runner.gateway.CABundle()
	if err != nil {
		return nil, errcode.Internal.Rejectf("azshelter could not generate the gateway's CA certificate: %v.", err)
	}
	return &execv1.RunRequest{
		Command: args,
		Timeout: durationpb.New(jobTimeout),
		AzureCli: &execv1.AzureCli{
			Authorities: caBundle,
			Files:       files,
			Variables:   map[string]string{"AZURE_CLOUD_NAME": c.runner.cloud.Name},
		},
	}, nil
}
