//go:build linux

package e2e

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/test/emulator"
	"github.com/azshelter/azshelter/test/harness"
)

const (
	firstTraceID  = "11111111111111111111111111111111"
	secondTraceID = "22222222222222222222222222222222"
	clientSpanID  = "3333333333333333"
)

func formatTraceparent(traceID string) string { return "00-" + traceID + "-" + clientSpanID + "-01" }

func (f *multiCallerFixture) scrapeMetrics(server *harness.Process) string {
	adminAddress := regexp.MustCompile(`msg=admin address=(\S+)`).FindStringSubmatch(server.Log())[1]
	_, _, body := f.sendRequest("http://"+adminAddress+"/metrics", "")
	return body
}

func TestAudit_RecordsEveryCallWithoutSecrets(t *testing.T) {
	t.Parallel()
	const profiles = ` [{name: ci, match: {subjects: ["key:a"]}, commands: [sh, sleep]}]`
	f := newMultiCallerFixture(newLocalFixture(t)).startWithProfiles(profiles)
	callerA := f.newCaller("key-a", "traceparent: "+formatTraceparent(firstTraceID))
	workingDir := strings.TrimSpace(callerA.runCommand(t, "sh", "-c", "pwd").Stdout)
	script := `read line; echo "out $line"; echo e >&2; exit 3`
	command := []string{"sh", "-c", script, "--password", "SESAME"}
	result := callerA.callTool(t, "shell_execute", harness.Args{"command": command, "stdin": "SESAME\n"})
	assertOutput(t, result, "out SESAME\n", 3)
	expected := audit.Record{
		Service:     "exec",
		Method:      "Run",
		Caller:      "key:a",
		Profile:     "ci",
		Command:     []string{"sh", "-c", script, "--password", "***"},
		Directory:   workingDir,
		Outcome:     audit.Completed,
		ExitCode:    new(int32(3)),
		StdinBytes:  7,
		StdoutBytes: 11,
		StderrBytes: 2,
		TraceID:     firstTraceID,
	}
	actual := f.waitForAuditRecord(f.exec, func(r audit.Record) bool { return r.StdinBytes > 0 })
	diff := cmp.Diff(expected, actual, cmpopts.IgnoreFields(audit.Record{}, "Time", "DurationMS", "CallID"))
	if diff != "" || actual.Time.IsZero() || actual.DurationMS <= 0 {
		t.Errorf("got %+v\n%s", actual, diff)
	}

	callerA.runWithTimeout(t, strings.Fields("sleep 300"), 2)
	started := f.waitForAuditRecord(f.exec, func(r audit.Record) bool {
		return r.Outcome == audit.Started && r.Command[0] == "sleep"
	})
	f.waitForAuditRecord(f.exec, func(r audit.Record) bool {
		return r.Outcome == audit.TimedOut && r.CallID == started.CallID
	})
	callerA.runCommand(t, "rm", "line\nbreak")
	f.waitForAuditRecord(f.exec, func(r audit.Record) bool {
		return r.Reason == "command_not_allowed" && r.Command[1] == "line\nbreak"
	})
	callerA.callTool(t, "azure_shell", harness.Args{"command": "true"})
	f.waitForAuditRecord(f.cloudShell, func(r audit.Record) bool {
		return r.Outcome == audit.Rejected && r.Caller == "key:a"
	})
	callerA.callTool(t, "shell_execute", harness.Args{})
	f.waitForAuditRecord(f.front, func(r audit.Record) bool { return r.Reason == "invalid_request" && r.Caller == "key:a" })
	logs := f.front.Log() + f.exec.Log() + f.cloudShell.Log()
	if strings.Contains(logs, "SESAME") || strings.Contains(logs, "key-a") {
		t.Errorf("a secret is in:\n%s", logs)
	}
}

func TestAudit_SamplesUnauthenticatedRequests(t *testing.T) {
	t.Parallel()
	local := newLocalFixture(t, "AZSHELTER_ADMIN_LISTEN=localhost:0")
	f := newMultiCallerFixture(local).startWithProfiles(` [{name: ci, match: {subjects: ["key:a"]}, commands: [sh]}]`)
	for range 50 {
		f.sendRequest(f.front.Address, "")
	}
	f.newCaller("key-a").callTool(t, "shell_execute", harness.Args{})
	f.waitForAuditRecord(f.front, func(r audit.Record) bool { return r.Caller == "key:a" })
	// The requests may span two sampling intervals.
	if count := strings.Count(f.front.Log(), `"reason":"unauthenticated"`); count < 10 || count > 21 {
		t.Errorf("50 requests wrote %d records, expected 10 in each interval", count)
	}
	assertContains(t, f.scrapeMetrics(f.front), `azshelter_refusals_total{reason="unauthenticated",service="front"} 50`)
}

// findSpanPath returns "service: name" for each span from the child of clientSpanID down to the first span called name.
// It returns nil if any of them has not been exported yet.
func findSpanPath(spans []harness.Span, traceID, name string) (path []string) {
	findIndex := func(matches func(harness.Span) bool) int {
		return slices.IndexFunc(spans, func(span harness.Span) bool {
			return hex.EncodeToString(span.GetTraceId()) == traceID && matches(span)
		})
	}
	for i := findIndex(func(span harness.Span) bool { return span.GetName() == name }); i >= 0; {
		span := spans[i]
		path = slices.Insert(path, 0, strings.TrimPrefix(span.Service, "azshelter-")+": "+span.GetName())
		if hex.EncodeToString(span.GetParentSpanId()) == clientSpanID {
			return path
		}
		i = findIndex(func(parent harness.Span) bool { return bytes.Equal(parent.GetSpanId(), span.GetParentSpanId()) })
	}
	return nil
}

func TestTracing_PropagatesAcrossServices(t *testing.T) {
	t.Parallel()
	collector := harness.StartCollector()
	t.Cleanup(collector.Close)
	f, azure := startWithEntra(t, emulator.Options{},
		"OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_BSP_SCHEDULE_DELAY=50",
		"OTEL_METRIC_EXPORT_INTERVAL=200", "AZSHELTER_ADMIN_LISTEN=localhost:0")
	armToken := azure.Token("https://management.core.windows.net/")
	user := f.newCaller(azure.IssueAppToken(), "traceparent: "+formatTraceparent(firstTraceID), "Azure-Token: "+armToken)
	assertOutput(t, user.runCommand(t, "echo", "SESAME"), "SESAME\n", 0)
	assertError(t, user.runCommand(t, "SESAME"), "not allowed")
	params := harness.Args{
		"name":      "azure_shell",
		"arguments": harness.Args{"command": "echo SESAME"},
		"_meta":     harness.Args{"traceparent": formatTraceparent(secondTraceID)},
	}
	f.requireNoError(user.Request(t.Context(), "tools/call", params, nil))

	for _, testCase := range []struct {
		traceID, leafSpan string
		expectedPath      []string
	}{
		{firstTraceID, "echo", []string{
			"front: tools/call shell_execute",
			"front: azshelter.exec.v1.ExecService/Run",
			"exec: azshelter.exec.v1.ExecService/Run",
			"exec: echo",
		}},
		{secondTraceID, "cloudshell socket", []string{
			"front: tools/call azure_shell",
			"front: azshelter.cloudshell.v1.",
			"cloudshell-session: cloudshell job",
			"cloudshell-session: cloudshell connect",
		}},
	} {
		findPath := func() []string { return findSpanPath(collector.Spans(), testCase.traceID, testCase.leafSpan) }
		waitUntil(t, "the trace reaches "+testCase.leafSpan, func() bool { return findPath() != nil })
		assertContains(t, strings.Join(findPath(), "\n"), testCase.expectedPath...)
	}
	allSpans := fmt.Sprint(collector.Spans())
	assertContains(t, allSpans, "process.exit.code", "process.pid", "gen_ai.tool.name")
	if leak := regexp.MustCompile(`SESAME|eyJ|wss:`).FindString(allSpans); leak != "" {
		t.Errorf("%s is in a span", leak)
	}

	waitUntil(t, "metrics arrive", func() bool {
		return bytes.Contains(collector.Metrics(), []byte("azshelter.call.duration"))
	})
	assertContains(t, f.scrapeMetrics(f.front), "mcp_server_operation_duration_seconds_count")
	assertContains(t, f.scrapeMetrics(f.cloudShell), "azshelter_cloudshell_terminals 1")
	assertContains(t, f.scrapeMetrics(f.exec),
		`azshelter_call_duration_seconds_count{method="Run",outcome="completed",service="exec"} 1`,
		`azshelter_refusals_total{reason="command_not_allowed",service="exec"} 1`,
		`azshelter_commands_running{service="exec"} 0`)
}

func TestTelemetry_UnresponsiveCollectorDoesNotBlockCalls(t *testing.T) {
	t.Parallel()
	unresponsiveListener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { unresponsiveListener.Close() })
	client := newLocalFixture(t, "ALLOW_COMMANDS=echo",
		"OTEL_EXPORTER_OTLP_ENDPOINT=http://"+unresponsiveListener.Addr().String(),
		"OTEL_EXPORTER_OTLP_TIMEOUT=3600000", "OTEL_BSP_EXPORT_TIMEOUT=3600000",
		"OTEL_BSP_MAX_QUEUE_SIZE=4", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE=2").startStdio()
	for range 50 {
		assertOutput(t, client.runCommand(t, "echo"), "\n", 0)
	}
}
