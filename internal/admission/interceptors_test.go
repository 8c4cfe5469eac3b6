package admission_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/policy"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
)

const serviceName = "azshelter.exec.v1.ExecService"

// plainService has no admission code. Its handlers call handle once they have received a request.
type plainService struct {
	execv1.UnimplementedExecServiceServer
	handle func()
}

func (s plainService) Run(context.Context, *execv1.RunRequest) (*execv1.RunResponse, error) {
	s.handle()
	return &execv1.RunResponse{}, nil
}

func (s plainService) Stream(stream execv1.ExecService_StreamServer) error {
	if _, err := stream.Recv(); err != nil {
		return err
	}
	s.handle()
	return stream.Send(&execv1.StreamResponse{})
}

// commandService audits each request as a command, so that concurrentCommands applies.
type commandService struct{ plainService }

func (commandService) BuildAuditRecord(any) audit.Record {
	return audit.Record{Service: serviceName, Command: []string{"ls"}}
}

type fixture struct {
	*testing.T
	method      string
	conn        *grpc.ClientConn
	auditOutput strings.Builder
}

// forEachMethod runs test with a unary and a streaming method. The API keys "a" and "b" have a profile with limits,
// and the key "unmatched" has none.
func forEachMethod(t *testing.T, limits string, service execv1.ExecServiceServer, test func(*fixture)) {
	parsed, err := policy.Parse("policy.yaml", fmt.Appendf(nil, `
apiKeys: [{name: a, sha256: %s}, {name: b, sha256: %s}, {name: unmatched, sha256: %s}]
profiles: [{name: limited, match: {subjects: ["key:a", "key:b"]}, limits: {%s}}]`,
		auth.HashToken("a"), auth.HashToken("b"), auth.HashToken("unmatched"), limits))
	if err != nil {
		t.Fatal(err)
	}
	for _, method := range []string{"Run", "Stream"} {
		t.Run(method, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(newFixture(t, method, parsed, service)) })
		})
	}
}

func newFixture(t *testing.T, method string, parsed *policy.Policy, service execv1.ExecServiceServer) *fixture {
	f := &fixture{T: t, method: method}
	logger := slog.New(slog.DiscardHandler)
	controller := admission.New(policy.NewStaticSource(parsed), true, audit.New(&f.auditOutput, logger), logger)
	server := grpc.NewServer(grpc.UnaryInterceptor(controller.InterceptUnary), grpc.StreamInterceptor(controller.InterceptStream))
	execv1.RegisterExecServiceServer(server, service)
	listener := bufconn.Listen(64 << 10)
	go server.Serve(listener) //nolint:errcheck // It returns when the server stops.
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient("passthrough:///localhost", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	f.conn = conn
	return f
}

// assertStatus calls f.method with token, and checks the status code.
func (f *fixture) assertStatus(token string, expected codes.Code) {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	defer cancel()
	ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	// Without ServerStreams, RecvMsg waits for the final status. Empty messages are valid for both methods.
	stream, err := f.conn.NewStream(ctx, &grpc.StreamDesc{}, "/"+serviceName+"/"+f.method)
	if err == nil {
		_ = stream.SendMsg(&execv1.RunRequest{}) // RecvMsg reports a failure.
		err = stream.RecvMsg(&execv1.RunResponse{})
	}
	if status.Code(err) != expected {
		f.Errorf("with the token %q, got %v, expected %v", token, err, expected)
	}
}

// assertRecords compares the audit log with expected, whose elements have the format "CALLER/OUTCOME/REASON".
func (f *fixture) assertRecords(expected ...string) {
	f.Helper()
	synctest.Wait()
	var actual []string
	for line := range strings.Lines(f.auditOutput.String()) {
		var record audit.Record
		err := json.Unmarshal([]byte(line), &record)
		if err != nil || record.Service != serviceName || record.Method != f.method {
			f.Errorf("the record %s (%v) does not name the method %s", line, err, f.method)
		}
		actual = append(actual, fmt.Sprintf("%s/%s/%s", record.Caller, record.Outcome, record.Reason))
	}
	if !slices.Equal(actual, expected) {
		f.Errorf("got the records %q, expected %q", actual, expected)
	}
}

func TestInterceptors_AuthenticateAndAuditPlainService(t *testing.T) {
	var handledCount atomic.Int64
	forEachMethod(t, "", plainService{handle: func() { handledCount.Add(1) }}, func(f *fixture) {
		f.assertStatus("", codes.Unauthenticated)
		f.assertStatus("invalid", codes.Unauthenticated)
		f.assertStatus("unmatched", codes.PermissionDenied)
		f.assertStatus("a", codes.OK)
		if count := handledCount.Swap(0); count != 1 {
			f.Errorf("the handler processed %d requests, expected 1", count)
		}
		f.assertRecords(
			"/refused/unauthenticated", "/refused/unauthenticated", "key:unmatched/refused/no_profile", "key:a/completed/")
	})
}

func TestInterceptors_RateLimitPlainServicePerCaller(t *testing.T) {
	forEachMethod(t, "callsPerMinute: 1", plainService{handle: func() {}}, func(f *fixture) {
		f.assertStatus("a", codes.OK)
		f.assertStatus("a", codes.ResourceExhausted)
		f.assertStatus("b", codes.OK)
		time.Sleep(61 * time.Second)
		f.assertStatus("a", codes.OK)
		f.assertRecords("key:a/completed/", "key:a/refused/rate_limited", "key:b/completed/", "key:a/completed/")
	})
}

func TestInterceptors_AuditAndRateLimitAfterPanic(t *testing.T) {
	forEachMethod(t, "callsPerMinute: 1", plainService{handle: func() { panic("test") }}, func(f *fixture) {
		f.assertStatus("a", codes.Internal)
		f.assertStatus("a", codes.ResourceExhausted)
		f.assertStatus("", codes.Unauthenticated)
		f.assertRecords("key:a/failed/internal", "key:a/refused/rate_limited", "/refused/unauthenticated")
	})
}

func TestInterceptors_ReleaseCommandSlotAfterPanic(t *testing.T) {
	handle := func() {
		time.Sleep(time.Second)
		panic("test")
	}
	forEachMethod(t, "concurrentCommands: 1", commandService{plainService{handle: handle}}, func(f *fixture) {
		go f.assertStatus("a", codes.Internal)
		synctest.Wait()
		f.assertStatus("a", codes.ResourceExhausted)
		time.Sleep(2 * time.Second)
		f.assertStatus("a", codes.Internal)
		f.assertRecords("key:a/refused/rate_limited", "key:a/failed/internal", "key:a/failed/internal")
	})
}
