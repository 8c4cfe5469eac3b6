package execclient

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/azshelter/azshelter/internal/limits"
	"github.com/azshelter/azshelter/internal/paths"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
)

// fakeClient emulates a command that copies stdin to stdout. A signal ends it with 128 plus the signal's number,
// and the end of stdin ends it with result, or with err if that is set.
type fakeClient struct {
	execv1.ExecServiceClient
	grpc.ClientStream
	result *execv1.RunResponse
	err    error
	// shouldIgnoreStdin disables the output and the acknowledgements.
	shouldIgnoreStdin bool

	ctx        context.Context
	responses  chan *execv1.StreamResponse
	stdinCount int
}

func (*fakeClient) Describe(context.Context, *execv1.DescribeRequest, ...grpc.CallOption) (*execv1.DescribeResponse, error) {
	return &execv1.DescribeResponse{}, nil
}

func (c *fakeClient) Stream(ctx context.Context, _ ...grpc.CallOption) (execv1.ExecService_StreamClient, error) {
	c.ctx = ctx
	c.responses = make(chan *execv1.StreamResponse, 1000)
	return c, nil
}

func (c *fakeClient) Send(request *execv1.StreamRequest) error {
	switch event := request.GetEvent().(type) {
	case *execv1.StreamRequest_Stdin:
		c.stdinCount++
		if !c.shouldIgnoreStdin {
			c.responses <- &execv1.StreamResponse{Event: &execv1.StreamResponse_Stdout{Stdout: bytes.Clone(event.Stdin)}}
			c.responses <- &execv1.StreamResponse{Event: &execv1.StreamResponse_StdinTaken{StdinTaken: true}}
		}
	case *execv1.StreamRequest_Signal:
		result := &execv1.RunResponse{ExitCode: new(128 + int32(event.Signal))}
		c.responses <- &execv1.StreamResponse{Event: &execv1.StreamResponse_End{End: result}}
	case *execv1.StreamRequest_CloseStdin:
		c.responses <- &execv1.StreamResponse{Event: &execv1.StreamResponse_End{End: c.result}}
	}
	return nil
}

func (c *fakeClient) Recv() (*execv1.StreamResponse, error) {
	if c.err != nil {
		return nil, c.err
	}
	select {
	case response := <-c.responses:
		return response, nil
	case <-c.ctx.Done():
		return nil, c.ctx.Err()
	}
}

// The tests of Run use synctest, which fails on a deadlock or a leaked goroutine.

func TestRun_MapsResultToExitCode(t *testing.T) {
	for expected, client := range map[int]*fakeClient{
		3:   {result: &execv1.RunResponse{ExitCode: new(int32(3))}},
		124: {result: &execv1.RunResponse{TimedOut: true}},
		125: {err: status.Error(codes.Unavailable, "")},
		126: {err: status.Error(codes.PermissionDenied, "")},
		127: {err: status.Error(codes.NotFound, "")},
		137: {result: &execv1.RunResponse{ExceededLimit: execv1.Limit_LIMIT_MEMORY}},
	} {
		synctest.Test(t, func(t *testing.T) {
			actual, err := Command{Stdin: strings.NewReader("")}.Run(t.Context(), client)
			if actual != expected || !errors.Is(err, client.err) {
				t.Errorf("got %d and %v, expected %d and %v", actual, err, expected, client.err)
			}
		})
	}
}

func TestRun_CopiesStreamsAndPrintsNotes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		input := strings.Repeat("abc", limits.StdinWindow)
		var stdout, stderr strings.Builder
		command := Command{Stdin: iotest.OneByteReader(strings.NewReader(input)), Stdout: &stdout, Stderr: &stderr}
		client := &fakeClient{result: &execv1.RunResponse{ExitCode: new(int32(0)), Notes: []string{"A note."}}}
		exitCode, err := command.Run(t.Context(), client)
		if exitCode != 0 || err != nil || stdout.String() != input || stderr.String() != "azshelter: A note.\n" {
			t.Errorf("got %d and %v, with stdout %q and stderr %q", exitCode, err, &stdout, &stderr)
		}
	})
}

func TestRun_SendsSignalWhileStdinWindowIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signals := make(chan os.Signal)
		go func() {
			synctest.Wait()
			signals <- syscall.SIGTERM
		}()
		command := Command{Stdin: iotest.OneByteReader(bytes.NewReader(make([]byte, 100))), Signals: signals}
		client := &fakeClient{shouldIgnoreStdin: true}
		exitCode, err := command.Run(t.Context(), client)
		if exitCode != 143 || err != nil || client.stdinCount != limits.StdinWindow {
			t.Errorf("got %d and %v after %d stdin messages", exitCode, err, client.stdinCount)
		}
	})
}

func TestRun_ReportsStdinErrorExceptEBADF(t *testing.T) {
	for readErr, expected := range map[error]int{io.ErrClosedPipe: ExitFailed, syscall.EBADF: 0} {
		synctest.Test(t, func(t *testing.T) {
			client := &fakeClient{result: &execv1.RunResponse{ExitCode: new(int32(0))}}
			actual, err := Command{Stdin: iotest.ErrReader(readErr)}.Run(t.Context(), client)
			if actual != expected || errors.Is(err, readErr) != (expected != 0) {
				t.Errorf("after %v, got %d and %v, expected %d", readErr, actual, err, expected)
			}
		})
	}
}

func TestResolveDirectory_UsesCurrentDirectoryOnlyForLocalCaller(t *testing.T) {
	current := paths.Resolve(t.TempDir())
	t.Chdir(current)
	granted := &execv1.DescribeResponse{Caller: "local", ReadableDirectories: []string{current}}
	ephemeral := proto.CloneOf(granted)
	ephemeral.ThrowawayWorkspaces = true
	for name, test := range map[string]struct {
		description         *execv1.DescribeResponse
		directory, expected string
	}{
		"granted":       {granted, "", current},
		"relative":      {granted, "sub", filepath.Join(current, "sub")},
		"not granted":   {&execv1.DescribeResponse{Caller: "local"}, "", ""},
		"ephemeral":     {ephemeral, "", ""},
		"authenticated": {&execv1.DescribeResponse{Caller: "key:ci"}, "sub", "sub"},
	} {
		if actual := (Command{Directory: test.directory}).resolveDirectory(test.description); actual != test.expected {
			t.Errorf("%s: got %q, expected %q", name, actual, test.expected)
		}
	}
}
