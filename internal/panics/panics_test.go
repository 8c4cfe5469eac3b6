package panics_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/internal/panics"
)

func TestRecover_LogsValueAndOmitsItFromError(t *testing.T) {
	var logOutput strings.Builder
	err := func() (err error) {
		defer panics.Recover(slog.New(slog.NewTextHandler(&logOutput, nil)), &err)
		panic("user data")
	}()
	if !errors.Is(err, panics.ErrPanicked) || strings.Contains(err.Error(), "user data") {
		t.Errorf("got %v, expected %v", err, panics.ErrPanicked)
	}
	if !strings.Contains(logOutput.String(), "user data") || !strings.Contains(logOutput.String(), "panics_test.go") {
		t.Errorf("the log lacks the value or the stack: %s", &logOutput)
	}
}

func TestRecover_KeepsErrorWithoutPanic(t *testing.T) {
	err := func() (err error) {
		defer panics.Recover(slog.New(slog.DiscardHandler), &err)
		return io.EOF
	}()
	if !errors.Is(err, io.EOF) {
		t.Errorf("got %v, expected %v", err, io.EOF)
	}
}

func TestRecoverAndCancel_SetsCause(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	func() {
		defer panics.RecoverAndCancel(slog.New(slog.DiscardHandler), cancel)
		panic("test")
	}()
	if cause := context.Cause(ctx); !errors.Is(cause, panics.ErrPanicked) {
		t.Errorf("got %v, expected %v", cause, panics.ErrPanicked)
	}
}
