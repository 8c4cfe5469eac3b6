//go:build linux

package cloudshell_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/azshelter/azshelter/internal/rpcerror"
	pb "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/test/emulator"
)

func (f *fixture) reconnect() {
	f.t.Helper()
	_, err := f.Reconnect(f.newContext(), &pb.ReconnectRequest{})
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) assertRestored(result *pb.JobResult, expectedStdout string) {
	f.t.Helper()
	f.assertContains(result.GetNotice(), "state was restored")
	f.assertResult(result, jobOutcome{Stdout: expectedStdout, Notice: result.GetNotice()})
}

// assertRejectedUntilReconnect checks the default session, and then reconnects.
func (f *fixture) assertRejectedUntilReconnect(expectedMessage string) {
	f.t.Helper()
	for range 3 {
		_, err := f.runWithError(`touch ~/ran`)
		f.assertError(err, errcode.SessionLost, rpcerror.NotExecuted, expectedMessage)
		f.assertContains(errcode.Message(err), "azure_shell_reconnect")
	}
	f.reconnect()
}

// replaceContainer returns once the service is connected to the new container.
func (f *fixture) replaceContainer() {
	f.t.Helper()
	f.azure.ReplaceContainer()
	f.listJobs()
}

func TestSession_RestoredInNewContainer(t *testing.T) {
	f := newFixture(t, emulator.Options{Mounted: true})
	f.assertStdout(`touch home.txt; mkdir work; cd work; touch work.txt; export x=$'é\xff,%|'; f() { echo "$x"; }`, "")
	f.runRequest(&pb.RunRequest{Command: `big=$(seq 100000)`, Session: "large"})
	for range 2 {
		f.replaceContainer()
		f.assertRestored(f.runCommand(`rm -f *.txt; f; ls . ..`), "é\xff,%|\n.:\n\n..:\nhome.txt\nwork\n")
		f.assertStdout(`pwd`, f.azure.Home()+"/work\n")
		f.assertRestored(f.runRequest(&pb.RunRequest{Command: `cmp <(seq 100000) - <<<"$big"`, Session: "large"}), "")
	}
}

func TestSession_StateInContainerIsNotOverwritten(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.assertStdout(`x=old y=old`, "")
	f.replaceContainer()
	replica := *f
	replica.serviceClient = nil
	replica.restartService()
	defer replica.Close()
	replica.assertStdout(`x=new`, "")
	f.assertStdout(`echo $x ${y-unset}`, "new unset\n")
}

func TestSession_OverCopyQuotaIsRejectedUntilReconnect(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	const setLargeState = `cd /usr; printf -v big %1000000s`
	for i := range 4 {
		f.assertResult(f.runRequest(&pb.RunRequest{Command: setLargeState, Session: fmt.Sprint(i)}), jobOutcome{})
	}
	f.assertStdout(setLargeState, "")
	f.replaceContainer()
	f.assertRejectedUntilReconnect("memory limit")
	f.assertStdout(`pwd`, f.azure.Home()+"\n")
	f.assertRestored(f.runRequest(&pb.RunRequest{Command: `echo ${#big}`, Session: "3"}), "1000000\n")
}

// switchableCredential emulates `az login` with a user that can change.
type switchableCredential struct {
	user atomic.Pointer[emulator.Azure]
}

func (c *switchableCredential) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := c.user.Load().Credential().GetToken(ctx, options)
	// Keeps the service from caching the token.
	token.ExpiresOn = time.Now()
	return token, err
}

func TestSession_NotRestoredForAnotherAzureUser(t *testing.T) {
	credential := &switchableCredential{}
	f := newFixture(t, emulator.Options{}, func(f *fixture) { f.config.Credential = credential })
	otherUser, err := f.azure.AddUser()
	if err != nil {
		t.Fatal(err)
	}
	credential.user.Store(f.azure)
	f.assertStdout(`secret=first`, "")

	credential.user.Store(otherUser)
	f.reconnect()
	f.assertStdout(`echo "$HOME ${secret-unset}"; secret=second`, otherUser.Home()+" unset\n")

	credential.user.Store(f.azure)
	f.azure.ReplaceContainer()
	f.reconnect()
	f.assertRestored(f.runCommand(`echo $secret`), "first\n")
}

func TestJobResult_StatesStartDirectory(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	assertDirectory := func(result *pb.JobResult, expected string) {
		t.Helper()
		if result.GetDirectory() != expected {
			t.Errorf("got directory %q, expected %q", result.GetDirectory(), expected)
		}
	}
	assertDirectory(f.runCommand(`mkdir $'é, %|_\n'; cd $'é, %|_\n'`), f.azure.Home())
	expected := f.azure.Home() + "/é, %|_\n"
	running := f.runRequest(&pb.RunRequest{Command: `cd /; ` + formatBarrier("never"), Timeout: durationpb.New(time.Millisecond)})
	assertDirectory(running, expected)
	assertDirectory(f.runCommand(`cd /usr`), expected)
	f.restartService()
	assertDirectory(f.cancelJob(running.GetJob()), expected)
	f.readAllPages(running.GetJob(), func(page *pb.JobResult) { assertDirectory(page, expected) })
}

func TestStore_WrittenByFirstRelease(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	const job = "abcdef-abcdefghij"
	now := time.Now().UnixMicro()
	for name, content := range map[string]string{
		"machine":                 "abcdef\n",
		"claims/" + job:           fmt.Sprintf("1:1 %d ZWNobw==\n", now),
		"jobs/" + job + ".stdout": "out\n",
		"jobs/" + job + ".stderr": "err\n",
		"jobs/" + job + ".cut":    "",
		"jobs/" + job + ".shell":  "1:1\n",
		"jobs/" + job + ".exit":   fmt.Sprintf("3 %d ,saved\n", now),
		"sessions/default":        "cwd\x00/usr\n\x00var:x\x00declare -- x=\"1\"\n\x00",
	} {
		path := filepath.Join(f.azure.TempDir(), fmt.Sprint("azshelter-", os.Getuid()), name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if err == nil {
			err = os.WriteFile(path, []byte(content), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	f.assertResult(f.requireResult(f.waitForJob(job)), jobOutcome{Stdout: "out\n", Stderr: "err\n", Code: 3})
	f.assertStdout(`echo $PWD $x`, "/usr 1\n")
}
