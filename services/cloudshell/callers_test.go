//go:build linux

package cloudshell_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/internal/rpcerror"
	pb "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/test/emulator"
)

const printUserID = `az ad signed-in-user show --query id -o tsv`

func TestCallers_ShareNoSessionsFilesOrJobs(t *testing.T) {
	f := newFixture(t, emulator.Options{}, withAuthentication)
	first := f.withTokens(f.azure.IssueAppToken(), f.azure.Token(armAudience))
	second := f.withNewUser()

	first.assertStdout(`mine=first; echo secret >~/note`, "")
	job := first.startJob(formatBarrier("end"))
	second.assertStdout(`echo "$mine"; ls ~`, "\n")
	first.assertStdout(printUserID, first.azure.User()+"\n")
	second.assertStdout(printUserID, second.azure.User()+"\n")

	if slices.ContainsFunc(second.listJobs(), func(listed *pb.JobSummary) bool { return listed.GetJob() == job }) {
		t.Error("one caller lists the other's job")
	}
	if _, err := second.waitForJob(job); err == nil {
		t.Error("one caller read the other's job")
	}
	if _, err := second.CancelJob(second.newContext(), &pb.CancelJobRequest{Job: job}); err == nil {
		t.Error("one caller cancelled the other's job")
	}
	first.releaseBarrier("end")
	first.assertResult(first.requireResult(first.waitForJob(job)), jobOutcome{})
}

func TestProfile_ControlsCloudShellAccess(t *testing.T) {
	var credential recordingCredential
	f := newFixture(t, emulator.Options{}, withAuthentication, credential.wrapCredential)
	for _, test := range []struct {
		caller *fixture
		code   codes.Code
		phrase string
	}{
		{f.withTokens("unknown"), codes.Unauthenticated, "Authentication failed"},
		{f.withAPIKey("unmatched"), codes.PermissionDenied, "No profile"},
		{f.withAPIKey("none"), codes.PermissionDenied, `"none", has no Azure access`},
		{f.withAPIKey("reader"), codes.PermissionDenied, "read-only"},
		{f.withTokens("robot"), codes.Unauthenticated, "no Azure token for " + armAudience},
	} {
		_, err := test.caller.runWithError(`:`)
		_, reconnectErr := f.Reconnect(test.caller.newContext(), &pb.ReconnectRequest{})
		if status.Code(err) != test.code || status.Code(reconnectErr) != test.code {
			t.Errorf("got %v and %v, expected %s", err, reconnectErr, test.code)
		}
		f.assertContains(errcode.Message(err), test.phrase)
	}
	if len(credential.getScopes())+len(f.azure.Requests()) > 0 {
		t.Errorf("unexpected token requests %v and Azure requests %v", credential.getScopes(), f.azure.Requests())
	}

	none, _ := f.Describe(f.withTokens("none").newContext(), &pb.DescribeRequest{})
	full, _ := f.Describe(f.withTokens("full").newContext(), &pb.DescribeRequest{})
	if none.GetUnavailableReason() == "" || full.GetUnavailableReason() != "" ||
		full.GetMaxTimeout().AsDuration() != 59*time.Second {
		t.Errorf("Describe returned %v and %v", none, full)
	}
}

func TestAzureTokenHeader_MustBelongToCaller(t *testing.T) {
	f := newFixture(t, emulator.Options{AllowAnyClient: true}, withAuthentication)
	ownToken := f.azure.Token(armAudience)
	otherUserToken := f.withNewUser().azure.Token(armAudience)
	for _, test := range []struct {
		caller *fixture
		code   errcode.Code
		phrase string
	}{
		{f.withTokens(f.azure.IssueAppToken(), otherUserToken), errcode.AzureNotAllowed, "not your own"},
		{f.withTokens("full", ownToken, "https://vault.azure.net="+otherUserToken), errcode.AzureNotAllowed, "not your own"},
		{f.withTokens("anonymous", ownToken), errcode.AzureNotAllowed, "azureUser"},
		{f.withTokens(f.azure.IssueAppToken(), "nonsense"), errcode.AzureAuthFailed, "does not contain an access token"},
		{f.withTokens("full", slices.Repeat([]string{ownToken}, 17)...), errcode.InvalidRequest, "limit is 16"},
	} {
		_, err := test.caller.runWithError(`:`)
		f.assertError(err, test.code, rpcerror.NotExecuted, test.phrase)
	}
	if requests := f.azure.Requests(); len(requests) > 0 {
		t.Errorf("unexpected Azure requests: %v", requests)
	}

	const graph = "https://graph.microsoft.com/"
	header := "Bearer " + ownToken + ", " + graph + "=" + f.azure.Token(graph)
	f.withTokens("full", header).assertStdout(printUserID, emulator.UserID+"\n")
	// The terminal is still open, but an API key without an Azure token must not use it.
	_, err := f.withTokens("full").runWithError(`:`)
	f.assertError(err, errcode.AzureAuthFailed, rpcerror.NotExecuted, "azshelter connect")
}

func TestAzureTokenHeader_InvalidTokenHasNoFallback(t *testing.T) {
	f := newFixture(t, emulator.Options{AllowAnyClient: true}, withAuthentication)
	revoked := f.azure.Token(armAudience)
	f.azure.ExpireTokens()
	_, err := f.withTokens(f.azure.IssueAppToken(), revoked).runWithError(`:`)
	f.assertError(err, errcode.AzureAuthFailed, rpcerror.NotExecuted, "ExpiredAuthenticationToken")
	if exchangeCount := f.countRequests("POST", "/token"); exchangeCount > 0 {
		t.Errorf("got %d token requests to Entra ID, expected none", exchangeCount)
	}
}

func TestOnBehalfOf_CachesTokensAndReportsFailures(t *testing.T) {
	t.Parallel()
	t.Run("client ID is allowed", func(t *testing.T) {
		f := newFixture(t, emulator.Options{AllowAnyClient: true}, withAuthentication)
		caller := f.withTokens(f.azure.IssueAppToken())
		for range 3 {
			caller.assertStdout(printUserID, emulator.UserID+"\n")
		}
		clients := f.listClientIDs("management.azure.com")
		exchangeCount := f.countRequests("POST", "/token")
		if !slices.Equal(clients, []string{emulator.AppClientID}) || exchangeCount != 2 {
			t.Errorf("got client IDs %v and %d token exchanges, expected one ID and 2 exchanges", clients, exchangeCount)
		}
	})
	t.Run("two bearer tokens alternate", func(t *testing.T) {
		f := newFixture(t, emulator.Options{}, withAuthentication)
		clients := []*fixture{f.withTokens(f.azure.IssueAppToken()), f.withTokens(f.azure.IssueAppToken())}
		for _, client := range slices.Repeat(clients, 3) {
			if _, err := f.ReadResource(client.newContext(), &pb.ReadResourceRequest{Id: "/subscriptions"}); err != nil {
				t.Fatal(err)
			}
		}
		if exchangeCount := f.countRequests("POST", "/token"); exchangeCount != 2 {
			t.Errorf("got %d token exchanges for two bearer tokens, expected 2", exchangeCount)
		}
	})
	for name, test := range map[string]struct {
		options   emulator.Options
		configure fixtureOption
		code      errcode.Code
		phrase    string
	}{
		"client ID is not allowed": {
			emulator.Options{}, func(*fixture) {}, errcode.ClientNotAllowed, "azshelter connect",
		},
		"without consent": {
			emulator.Options{NoConsent: true}, func(*fixture) {}, errcode.AzureAuthFailed, "AADSTS65001",
		},
		"without workload identity": {
			emulator.Options{}, func(f *fixture) { f.config.ClientID = "" }, errcode.AzureAuthFailed, "Azure-Token",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.options, withAuthentication, test.configure)
			bearer := f.azure.IssueAppToken()
			_, err := f.withTokens(bearer).runWithError(`:`)
			f.assertError(err, test.code, rpcerror.NotExecuted, test.phrase)
			if strings.Contains(errcode.Message(err), bearer) {
				t.Error("the error contains the caller's token")
			}
		})
	}
}

func TestAudit_RecordsEveryCall(t *testing.T) {
	f := newFixture(t, emulator.Options{}, withAuthentication)
	caller := f.withAPIKey("full")
	request := &pb.RunRequest{Command: `cat; PASSWORD=hunter2; exit 3`, Stdin: []byte("input"), Session: "s"}
	job := caller.runRequest(request).GetJob()
	caller.requireResult(caller.waitForJob(job))
	_, _ = f.RunAzureCli(f.withAPIKey("none").newContext(), &pb.RunAzureCliRequest{Command: "group list"})

	run := audit.Record{
		Method: "Run", Caller: "key:full", Profile: "full",
		Command: []string{`cat; PASSWORD=***; exit 3`}, Session: "s", StdinBytes: 5,
	}
	started := run
	ended := run
	started.Outcome = audit.Started
	ended.Outcome = audit.Completed
	ended.Job = job
	ended.ExitCode = new(int32(3))
	ended.StdoutBytes = 5
	expected := []audit.Record{
		started, ended,
		{
			Method: "ReadJob", Caller: "key:full", Profile: "full",
			Outcome: audit.Completed, Job: job, ExitCode: new(int32(3)), StdoutBytes: 5,
		},
		{
			Method: "RunAzureCli", Caller: "key:none", Profile: "none",
			Command: []string{"az group list"}, Outcome: audit.Rejected, Reason: "azure_not_allowed",
		},
	}
	ignoreVariableFields := cmpopts.IgnoreFields(audit.Record{}, "Time", "Service", "CallID", "DurationMS")
	if diff := cmp.Diff(expected, f.audit.parseRecords(), ignoreVariableFields); diff != "" {
		t.Errorf("audit log (-expected +got):\n%s", diff)
	}
}

func TestIdleCaller_IsDisconnectedAndKeepsSessions(t *testing.T) {
	f := newFixture(t, emulator.Options{}, withAuthentication, withShortMaintenanceInterval, withIdleTimeout(100*time.Millisecond))
	stateless := f.withNewUser()
	stateful := f.withAPIKey("full")
	stateless.assertStdout(`:`, "")
	stateful.assertStdout(`x=1`, "")
	f.waitUntil("both terminals close", func() bool { return f.azure.TerminalsOpen()+stateless.azure.TerminalsOpen() == 0 })
	f.waitUntil("one caller is evicted", func() bool { return f.backend.CallerCount() == 1 })

	f.azure.ReplaceContainer()
	f.assertRestored(stateful.runCommand(`echo $x`), "1\n")
	stateless.assertStdout(`echo back`, "back\n")
}
