//go:build linux

package exec_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/azshelter/azshelter/internal/admission/admissiontest"
	"github.com/azshelter/azshelter/internal/limits"
	"github.com/azshelter/azshelter/internal/panics"
	"github.com/azshelter/azshelter/internal/policy"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/services/exec"
)

// panickingStream starts script, and then panics on whichever goroutine calls the selected method.
type panickingStream struct {
	execv1.ExecService_StreamServer
	ctx                        context.Context
	script                     string
	panicsInSend, panicsInRecv bool
	hasStarted                 bool
}

func (s *panickingStream) Context() context.Context { return s.ctx }

func (s *panickingStream) SendMsg(any) error {
	if s.panicsInSend {
		panic("test")
	}
	return nil
}

func (s *panickingStream) RecvMsg(message any) error {
	if !s.hasStarted {
		s.hasStarted = true
		start := &execv1.RunRequest{Command: []string{"sh", "-c", s.script}}
		message.(*execv1.StreamRequest).Event = &execv1.StreamRequest_Start{Start: start}
		return nil
	}
	if s.panicsInRecv {
		panic("test")
	}
	<-s.ctx.Done()
	return s.ctx.Err()
}

func TestStream_PanicFailsOnlyItsCall(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	logger := slog.New(slog.DiscardHandler)
	profile := policy.Profile{Commands: []policy.Command{{Name: "sh"}, {Name: "sleep"}}}
	controller := admissiontest.NewLocalController(profile)
	service, err := exec.New(exec.Config{
		Admission: controller, Workspace: []string{t.TempDir()},
		Limits:   limits.CallLimits{DefaultTimeout: time.Minute, MaxTimeout: time.Minute, OutputBytes: 1000},
		MaxCalls: 1, MaxProcesses: 100, MaxMemoryBytes: 1 << 30, MaxDiskBytes: 1 << 30, MaxOutputBytes: 1 << 20,
		MaxLandlockABI: 1, Logger: logger,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer service.Close()
	conn := admissiontest.Conn{Controller: controller, Description: &execv1.ExecService_ServiceDesc, Service: service}
	client := execv1.NewExecServiceClient(conn)
	for name, stream := range map[string]*panickingStream{
		"receiving":          {script: "sleep 300", panicsInRecv: true},
		"sending output":     {script: "echo output; sleep 300", panicsInSend: true},
		"sending the result": {script: "exit 0", panicsInSend: true},
	} {
		t.Run(name, func(t *testing.T) {
			stream.ctx = t.Context()
			info := &grpc.StreamServerInfo{FullMethod: execv1.ExecService_Stream_FullMethodName}
			err := controller.InterceptStream(service, stream, info, execv1.ExecService_ServiceDesc.Streams[0].Handler)
			if !errors.Is(err, panics.ErrPanicked) {
				t.Errorf("Stream returned %v, expected %v", err, panics.ErrPanicked)
			}
			// MaxCalls is 1, so this also shows that the call has released its slot.
			response, err := client.Run(t.Context(), &execv1.RunRequest{Command: []string{"sh", "-c", "echo next"}})
			if err != nil || string(response.GetStdout()) != "next\n" {
				t.Errorf("the next call returned %v and %v", response, err)
			}
		})
	}
}
