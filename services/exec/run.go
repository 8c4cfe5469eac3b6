package exec

import (
	"bytes"
	"context"
	"sync/atomic"

	"github.com/azshelter/azshelter/internal/output"
	"github.com/azshelter/azshelter/internal/panics"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/services/exec/internal/call"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox"
)

// Run implements ExecService.
func (s *Service) Run(ctx context.Context, message *execv1.RunRequest) (*execv1.RunResponse, error) {
	c, err := s.prepareCall(ctx, s.convertRequest(message))
	if err != nil {
		return nil, err
	}
	var totalBytes atomic.Int64
	stdout := &limitedBuffer{Limit: c.plan.OutputLimitBytes, rpc: c, totalBytes: &totalBytes}
	stderr := &limitedBuffer{Limit: c.plan.OutputLimitBytes, rpc: c, totalBytes: &totalBytes}
	streams := call.Streams{Stdout: stdout, Stderr: stderr}
	if len(message.GetStdin()) > 0 {
		streams.Stdin = bytes.NewReader(message.GetStdin())
	}
	response, err := c.run(streams)
	if err != nil {
		return nil, err
	}
	response.Stdout, response.StdoutGap = convertOutput(stdout.Result())
	response.Stderr, response.StderrGap = convertOutput(stderr.Result())
	return response, nil
}

// limitedBuffer keeps the head and tail of a stream. It kills a command that exceeds MaxOutputBytes, since further
// output would only be discarded.
type limitedBuffer struct {
	output.Buffer
	rpc        *rpcCall
	totalBytes *atomic.Int64 // of stdout and stderr together
}

// Write is called on one of the runner's goroutines.
func (b *limitedBuffer) Write(data []byte) (int, error) {
	defer panics.RecoverAndCancel(b.rpc.service.config.Logger, b.rpc.execution.Cancel)
	if b.totalBytes.Add(int64(len(data))) > b.rpc.plan.Policy.Limits.MaxOutputBytes {
		err := sandbox.LimitError{Limit: sandbox.LimitOutput}
		b.rpc.execution.Cancel(err)
		return 0, err
	}
	return b.Buffer.Write(data)
}
