//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/test/harness"
)

// abuseCases each send abusive requests, and return an error if the service does not reject or limit them.
var abuseCases = []func(context.Context, caller) error{
	func(ctx context.Context, c caller) error { return c.exceedLimit(ctx, execv1.Limit_LIMIT_OUTPUT, "yes") },
	func(ctx context.Context, c caller) error {
		const script = "i=0; while [ $((i += 1)) -le 40 ]; do sleep 20 & done; wait"
		return c.exceedLimit(ctx, execv1.Limit_LIMIT_PROCESSES, "sh", "-c", script)
	},
	func(ctx context.Context, c caller) error {
		return c.postInvalidBody(ctx, http.StatusRequestEntityTooLarge, strings.Repeat(" ", 17<<20))
	},
	func(ctx context.Context, c caller) error {
		bodies := []string{`{"jsonrpc":"2.0","id":1,"method":`, strings.Repeat("[", 100_000), "\xff\x00", `{"id":{},"method":7}`}
		return c.postInvalidBody(ctx, http.StatusBadRequest, bodies[rand.N(len(bodies))])
	},
	openUnreadStream,
	cancelCallsEarly,
}

func (c caller) exceedLimit(ctx context.Context, limit execv1.Limit, command ...string) error {
	c.abusiveCallCount.Add(1)
	ctx, cancel := c.newAuthenticatedContext(ctx, harness.Timeout)
	defer cancel()
	response, err := c.exec.Run(ctx, &execv1.RunRequest{Command: command})
	isRejected := status.Code(err) == codes.Unavailable || isBusy(status.Convert(err).Message())
	if !isRejected && response.GetExceededLimit() != limit {
		return fmt.Errorf("%q was not stopped by %s: %q, %w", command, limit, response.GetNotes(), err)
	}
	return nil
}

func (c caller) postInvalidBody(ctx context.Context, expectedStatus int, body string) error {
	c.abusiveCallCount.Add(1)
	ctx, cancel := context.WithTimeout(ctx, harness.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.key}, "Content-Type": {"application/json"}}
	response, err := c.httpTransport.RoundTrip(request)
	if err != nil {
		return nil //nolint:nilerr // The server may close the connection instead of reading an oversized body.
	}
	defer response.Body.Close()
	if response.StatusCode != expectedStatus {
		return fmt.Errorf("body %.20q: expected status %d, got %s", body, expectedStatus, response.Status)
	}
	return nil
}

func openUnreadStream(ctx context.Context, c caller) error {
	c.abusiveCallCount.Add(1)
	ctx, cancel := c.newAuthenticatedContext(ctx, rand.N(20*time.Second))
	defer cancel()
	if stream, err := c.exec.Stream(ctx); err == nil {
		start := &execv1.RunRequest{Command: []string{"yes"}}
		_ = stream.Send(&execv1.StreamRequest{Event: &execv1.StreamRequest_Start{Start: start}})
	}
	<-ctx.Done()
	return nil
}

func cancelCallsEarly(ctx context.Context, c caller) error {
	for range 10 {
		c.abusiveCallCount.Add(1)
		ctx, cancel := context.WithTimeout(ctx, rand.N(50*time.Millisecond))
		_, _ = c.mcp.Call(ctx, "shell_execute", harness.Args{"command": []string{"sleep", "20"}})
		cancel()
	}
	return nil
}
