//go:build linux

package cloudshell_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/azshelter/azshelter/internal/limits"
	"github.com/azshelter/azshelter/internal/rpcerror"
	pb "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/services/cloudshell"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/test/emulator"
)

func TestRunAzureCli_AddsMissingAzPrefix(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.assertStdout(`az() { echo "az($*)"; }; group=rg`, "")
	for line, expected := range map[string]string{
		"az group show -n $group":         "az(group show -n rg)\n",
		"\n group list | tr a A":          "Az(group list)\n",
		"az":                              "az()\n",
		"# why\n\n # and how\ngroup list": "az(group list)\n",
		"# why\naz group list":            "az(group list)\n",
		"azure":                           "az(azure)\n",
	} {
		response, err := f.RunAzureCli(f.newContext(), &pb.RunAzureCliRequest{Command: line})
		f.assertResult(f.requireResult(response.GetResult(), err), jobOutcome{Stdout: expected})
	}
}

func TestValidation_RejectsInvalidRequestsWithoutConnecting(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	for phrase, request := range map[string]*pb.RunRequest{
		"empty":          {Command: " \n"},
		"command is":     {Command: strings.Repeat("x", limits.MaxCommandBytes+1)},
		"NUL":            {Command: "echo \x00"},
		"input is":       {Command: "cat", Stdin: make([]byte, limits.MaxStdinBytes+1)},
		"session's name": {Command: ":", Session: strings.Repeat("s", 101)},
		"bash or pwsh":   {Command: ":", Shell: 7},
		"more than zero": {Command: ":", Timeout: durationpb.New(-1)},
	} {
		_, err := f.Run(f.newContext(), request)
		f.assertError(err, errcode.InvalidRequest, rpcerror.NotExecuted, phrase)
	}
	_, err := f.RunAzureCli(f.newContext(), &pb.RunAzureCliRequest{Command: "# only a comment"})
	f.assertError(err, errcode.InvalidRequest, rpcerror.NotExecuted, "empty")
	_, err = f.ReadJob(f.newContext(), &pb.ReadJobRequest{Job: "aaaaaa-aaaaaaaaaa", Offset: new(int64(-1))})
	f.assertError(err, errcode.InvalidRequest, rpcerror.NotExecuted, "offset")
	if requests := f.azure.Requests(); len(requests) > 0 {
		t.Errorf("unexpected Azure requests: %v", requests)
	}
}

func TestRun_LimitsSessionCount(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	longest := &pb.RunRequest{Command: `x=1`, Session: "../" + strings.Repeat("é", 48) + "|"}
	f.assertResult(f.runRequest(longest), jobOutcome{})
	f.assertStdout(`(cd "$TMPDIR"/*/sessions && touch {1..999})`, "")
	_, err := f.Run(f.newContext(), &pb.RunRequest{Command: `:`, Session: "one more"})
	f.assertError(err, errcode.InvalidRequest, rpcerror.NotExecuted, "1,000 sessions")
	f.assertResult(f.runRequest(longest), jobOutcome{})
}

func TestDisabledService_RejectsEveryRPC(t *testing.T) {
	const reason = "Azure is 100% off."
	f := newFixture(t, emulator.Options{}, func(f *fixture) {
		f.config.Admission = newLocalAdmission("none")
		f.config.DisabledReason = reason
	})
	getError := func(_ any, err error) error { return err }
	for _, err := range []error{
		getError(f.runWithError(`:`)),
		getError(f.RunAzureCli(f.newContext(), &pb.RunAzureCliRequest{Command: "version"})),
		getError(f.Reconnect(f.newContext(), &pb.ReconnectRequest{})),
		getError(f.ReadJob(f.newContext(), &pb.ReadJobRequest{})),
		getError(f.ListJobs(f.newContext(), &pb.ListJobsRequest{})),
		getError(f.CancelJob(f.newContext(), &pb.CancelJobRequest{})),
	} {
		f.assertError(err, errcode.AzureNotAllowed, rpcerror.NotExecuted, reason)
	}
	description, _ := f.Describe(f.newContext(), &pb.DescribeRequest{})
	f.assertContains(description.GetUnavailableReason(), reason)
	f.assertContains(f.runDoctor(true), reason)
	if requests := f.azure.Requests(); len(requests) > 0 {
		t.Errorf("unexpected Azure requests: %v", requests)
	}
}

func TestNew_RejectsUnknownCloud(t *testing.T) {
	_, err := cloudshell.New(cloudshell.Config{Cloud: "china"})
	if err == nil || !strings.Contains(err.Error(), "usgovernment") {
		t.Errorf("got %v", err)
	}
}
