// Package execclient runs a command through exec's Stream RPC as if it were a child process: it forwards stdin and
// signals, copies stdout and stderr, and returns the exit code.
package execclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/limits"
	"github.com/azshelter/azshelter/internal/paths"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
)

// These are the exit codes of timeout(1), for a command that has no exit code of its own.
const (
	exitTimedOut = 124
	// ExitFailed is for every failure of the client or the service.
	ExitFailed     = 125
	exitNotAllowed = 126
	exitNotFound   = 127
	exitKilled     = 137
)

// Command is a command and its standard streams.
type Command struct {
	Args []string
	// Operators makes the service interpret arguments such as "|" as operators.
	Operators bool
	// Directory defaults to the current directory if the service grants it, and otherwise to the service's default.
	Directory string
	// Timeout is zero for the service's maximum.
	Timeout time.Duration

	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Signals        <-chan os.Signal
}

// Run blocks until the command ends, and returns an exit code even with an error. A Read of c.Stdin may still be
// in flight when it returns.
func (c Command) Run(ctx context.Context, client execv1.ExecServiceClient) (int, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	result, err := c.runStream(ctx, cancel, client)
	if err != nil {
		exitCodes := map[codes.Code]int{codes.PermissionDenied: exitNotAllowed, codes.NotFound: exitNotFound}
		return cmp.Or(exitCodes[status.Code(err)], ExitFailed), cmp.Or(context.Cause(ctx), err)
	}
	for _, note := range result.GetNotes() {
		fmt.Fprintln(c.Stderr, "azshelter:", note)
	}
	switch {
	case result.ExitCode != nil:
		return int(result.GetExitCode()), nil
	case result.GetTimedOut():
		return exitTimedOut, nil
	}
	return exitKilled, nil
}

func (c Command) runStream(
	ctx context.Context, cancel context.CancelCauseFunc, client execv1.ExecServiceClient,
) (*execv1.RunResponse, error) {
	description, err := client.Describe(ctx, &execv1.DescribeRequest{})
	if err != nil {
		return nil, err
	}
	stream, err := client.Stream(ctx)
	if err != nil {
		return nil, err
	}
	var sendMu sync.Mutex
	send := func(request *execv1.StreamRequest) {
		sendMu.Lock()
		defer sendMu.Unlock()
		_ = stream.Send(request) // Recv reports the cause.
	}
	send(&execv1.StreamRequest{Event: &execv1.StreamRequest_Start{Start: &execv1.RunRequest{
		Command:          c.Args,
		DisableOperators: !c.Operators,
		Directory:        c.resolveDirectory(description),
		Timeout:          durationpb.New(cmp.Or(c.Timeout, description.GetMaxTimeout().AsDuration())),
	}}})
	// Stdin that exceeded the server's window would block the signals that follow it.
	window := make(chan struct{}, limits.StdinWindow)
	go c.sendInput(ctx, cancel, window, send)
	go c.sendSignals(ctx, send)

	for {
		response, err := stream.Recv()
		switch event := response.GetEvent().(type) {
		case *execv1.StreamResponse_Stdout:
			_, err = c.Stdout.Write(event.Stdout)
		case *execv1.StreamResponse_Stderr:
			_, err = c.Stderr.Write(event.Stderr)
		case *execv1.StreamResponse_StdinTaken:
			<-window
		case *execv1.StreamResponse_End:
			return event.End, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// sendInput forwards c.Stdin. It adds an element to window for each message, and the acknowledgement removes it.
func (c Command) sendInput(
	ctx context.Context, cancel context.CancelCauseFunc, window chan<- struct{}, send func(*execv1.StreamRequest),
) {
	buffer := make([]byte, 64<<10)
	for {
		size, err := c.Stdin.Read(buffer)
		if size > 0 {
			select {
			case window <- struct{}{}:
				send(&execv1.StreamRequest{Event: &execv1.StreamRequest_Stdin{Stdin: buffer[:size]}})
			case <-ctx.Done():
				return
			}
		}
		// Under nohup, stdin is open for writing only.
		if err == io.EOF || errors.Is(err, syscall.EBADF) {
			send(&execv1.StreamRequest{Event: &execv1.StreamRequest_CloseStdin{CloseStdin: true}})
			return
		}
		if err != nil {
			cancel(fmt.Errorf("reading standard input: %w", err))
			return
		}
	}
}

func (c Command) sendSignals(ctx context.Context, send func(*execv1.StreamRequest)) {
	for {
		select {
		case signal := <-c.Signals:
			send(&execv1.StreamRequest{Event: &execv1.StreamRequest_Signal{Signal: execv1.Signal(signal.(syscall.Signal))}})
		case <-ctx.Done():
			return
		}
	}
}

// resolveDirectory returns RunRequest.directory. It resolves c.Directory against the current directory only if the
// service shares this user's file system.
func (c Command) resolveDirectory(description *execv1.DescribeResponse) string {
	if description.GetCaller() != auth.Local.Name || description.GetThrowawayWorkspaces() || filepath.IsAbs(c.Directory) {
		return c.Directory
	}
	currentDirectory, _ := os.Getwd()
	directory := paths.Resolve(paths.JoinUncleaned(currentDirectory, c.Directory))
	grantedPaths := paths.Set(slices.Concat(description.GetWritableDirectories(), description.GetReadableDirectories()))
	if c.Directory != "" || grantedPaths.Contains(directory) {
		return directory
	}
	if defaultDirectory := description.GetDefaultDirectory(); defaultDirectory != "" {
		fmt.Fprintf(c.Stderr, "azshelter: running in %s, since the service does not grant the current directory\n", defaultDirectory)
	}
	return ""
}
