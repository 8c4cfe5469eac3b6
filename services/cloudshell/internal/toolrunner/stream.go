package toolrunner

import (
	"context"
	"log/slog"
	"sync"

	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/internal/panics"
	"github.com/azshelter/azshelter/internal/tunnel"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
)

// runStream stores az's output and serves its tunneled connections until the stream ends, then finishes the job.
func (j *Job) runStream(ctx context.Context, onDetachedExit func(*Job)) {
	listener := tunnel.NewListener(func(frame *execv1.TunnelFrame) error {
		return j.send(&execv1.StreamRequest{Event: &execv1.StreamRequest_Tunnel{Tunnel: frame}})
	})
	var proxy sync.WaitGroup
	proxy.Go(func() { j.session.Serve(ctx, listener) })
	finalResult, err := j.receiveEvents(listener)
	j.closeStream()
	_ = listener.Close()
	proxy.Wait()

	exit := jobs.Exit{Err: j.convertStreamError(err)}
	if finalResult != nil {
		exit.Code = finalResult.ExitCode
		exit.Notes = finalResult.GetNotes()
	}
	if isDetached := j.finish(exit); isDetached {
		onDetachedExit(j)
	}
}

// receiveEvents handles the stream's messages, and returns the final result.
func (j *Job) receiveEvents(listener *tunnel.Listener) (_ *execv1.RunResponse, err error) {
	defer panics.Recover(slog.Default(), &err)
	for {
		response, err := j.stream.Recv()
		if err != nil {
			return nil, err
		}
		switch event := response.GetEvent().(type) {
		case *execv1.StreamResponse_Stdout:
			j.stored.AppendStdout(event.Stdout)
		case *execv1.StreamResponse_Stderr:
			j.stored.AppendStderr(event.Stderr)
		case *execv1.StreamResponse_Tunnel:
			if err := listener.HandleFrame(event.Tunnel); err != nil {
				return nil, err
			}
		case *execv1.StreamResponse_End:
			// Without reading io.EOF, the RPC's span would be recorded as cancelled.
			_, _ = j.stream.Recv()
			return event.End, nil
		}
	}
}

func (j *Job) send(request *execv1.StreamRequest) error {
	j.sendMu.Lock()
	defer j.sendMu.Unlock()
	return j.stream.Send(request)
}
