package admission_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/internal/policy"
)

func TestInterceptUnary_SamplesOnlyUnauthenticatedRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var output strings.Builder
		logger := slog.New(slog.DiscardHandler)
		source := policy.NewStaticSource(policy.NewLocalUserPolicy(policy.Profile{}))
		controller := admission.New(source, false, audit.New(&output, logger), logger)
		invalidToken := metadata.NewIncomingContext(t.Context(), metadata.Pairs("authorization", "Bearer invalid"))
		admit := func(ctx context.Context) error {
			info := &grpc.UnaryServerInfo{Server: auditedService{}, FullMethod: "/exec/Run"}
			_, err := controller.InterceptUnary(ctx, nil, info, func(context.Context, any) (any, error) { return nil, nil })
			return err
		}
		for range 2 {
			for range 100 {
				if err := admit(invalidToken); err == nil {
					t.Fatal("InterceptUnary accepted an invalid token")
				}
				if err := admit(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
			time.Sleep(time.Minute)
			synctest.Wait()
		}

		type counts struct{ authenticated, sampled, summaries, omitted, commands int }
		var actual counts
		for line := range strings.Lines(output.String()) {
			var written audit.Record
			if err := json.Unmarshal([]byte(line), &written); err != nil {
				t.Fatal(err)
			}
			actual.commands += len(written.Command)
			actual.omitted += written.OmittedCount
			switch {
			case written.Reason != "unauthenticated":
				actual.authenticated++
			case written.OmittedCount > 0:
				actual.summaries++
			default:
				actual.sampled++
			}
		}
		expected := counts{authenticated: 200, sampled: 20, summaries: 2, omitted: 180, commands: 200}
		if actual != expected {
			t.Errorf("got %+v, expected %+v", actual, expected)
		}
	})
}

type auditedService struct{}

func (auditedService) BuildAuditRecord(any) audit.Record {
	return audit.Record{Service: "exec", Command: []string{"ls"}}
}
