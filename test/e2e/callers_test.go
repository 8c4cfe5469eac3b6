//go:build linux

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/azshelter/azshelter/internal/rpcerror"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/test/harness"
	"github.com/azshelter/azshelter/test/issuer"
)

func TestProfiles_ApplyPerCaller(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t)
	logDir := filepath.Dir(f.writeFile(f.root+"/logs/app.log", "started\n"))
	services := newMultiCallerFixture(f).startWithProfiles(`
  - name: sre
    match: {roles: ["idp:sre"]}
    azure: full
    readPaths: [` + logDir + `]
    commands: [cat, {name: git, allow: [[version]]}]
  - {name: ci, match: {subjects: ["key:a"]}, commands: [cat, echo]}`)
	sre := services.newCaller(services.issuer.Token("x", issuer.Claims{"roles": []string{"sre"}}))
	ci := services.newCaller("key-a")
	unmatched := services.newCaller(services.issuer.Token("y", nil))

	list := sre.listTools(t)
	if !slices.Equal(list.names(), allTools) || !strings.Contains(list.Tools[0].Description, "git version") {
		t.Errorf("sre got the tool list %v", list)
	}
	list = ci.listTools(t)
	toolDescription := list.Tools[0].Description
	if !slices.Equal(list.names(), allTools[:1]) || strings.Contains(toolDescription, "git version") ||
		strings.Contains(toolDescription, logDir) {
		t.Errorf("ci got the tool list %v", list)
	}
	if list := unmatched.listTools(t); len(list.Tools) > 0 {
		t.Errorf("a caller without a profile got the tool list %v", list.names())
	}
	for _, testCase := range []struct {
		caller
		command, expected string
	}{
		{sre, "git version", "git version "},
		{sre, "git init", "Arguments not allowed"},
		{sre, "git version ; git init", "Arguments not allowed"},
		{sre, "echo hi", "add it to your profile's commands"},
		{sre, "cat " + logDir + "/app.log", "started"},
		{ci, "echo hi", "hi\n"},
		{ci, "git version", "Command not allowed"},
		{ci, "cat " + logDir + "/app.log", "your profile's readPaths"},
		{unmatched, "cat", "No profile of the policy matches idp:y"},
	} {
		result := testCase.runLine(t, testCase.command)
		assertContains(t, result.Stdout+result.Text(), testCase.expected)
		response, err := testCase.runOverGRPC(strings.Fields(testCase.command)...)
		notes := strings.Join(response.GetNotes(), "")
		assertContains(t, string(response.GetStdout())+notes+status.Convert(err).Message(), testCase.expected)
	}
	assertError(t, ci.callTool(t, "azure_shell", harness.Args{"command": "true"}), "did not run")
	_, err := services.newCaller("key-c").runOverGRPC("cat")
	assertStatus(t, err, codes.Unauthenticated, execv1.ErrorReason_ERROR_REASON_UNAUTHENTICATED, rpcerror.NotExecuted)
}

func TestConfinementOfCallers_IsolatesFilesAndProcesses(t *testing.T) {
	forEachLandlockABI(t, func(f *localFixture) {
		const profiles = ` [{name: all, match: {subjects: ["key:*"]}, commands: [sh, cat, ls, ln, ps, chmod]}]`
		services := newMultiCallerFixture(f).startWithProfiles(profiles)
		callerA := services.newCaller("key-a")
		callerB := services.newCaller("key-b")
		const writeScript = `for d in "$PWD" "$HOME" "$TMPDIR"; do echo SESAME >$d/file; echo $d; done`
		directoriesOfA := strings.Fields(callerA.runCommand(f.T, "sh", "-c", writeScript).Stdout)
		if len(directoriesOfA) != 3 {
			f.Fatalf("unexpected result: %q", directoriesOfA)
		}
		for _, directory := range append(directoriesOfA, f.workspace, filepath.Dir(directoriesOfA[0])) {
			for _, command := range [][]string{
				{"cat", directory + "/file"},
				{"ls", directory},
				{"cat", "<", directory + "/file"},
				{"sh", "-c", "echo >" + directory + "/file"},
				{"chmod", "0", directory},
			} {
				if result := callerB.runCommand(f.T, command...); result.Exit() == 0 || result.Stdout != "" {
					f.Errorf("%q: expected a denial, got %s", command, result.Text())
				}
			}
			args := harness.Args{"command": strings.Fields("ls"), "directory": directory}
			assertError(f.T, callerB.callTool(f.T, "shell_execute", args), "not accessible")
		}
		for _, command := range []string{"cat " + f.workspace + "/callers.key", "cat " + f.outsideDir + "/tls.key", "ps ax"} {
			if result := callerB.runLine(f.T, command); result.Exit() == 0 {
				f.Errorf("%s: expected a denial, got %s", command, result.Text())
			}
		}

		// The service can resolve /proc symlinks that commands cannot, and must not do so for another caller.
		stream := must(callerA.Stream(callerA.ctx))
		request := &execv1.RunRequest{Command: []string{"sh", "-c", "printf /proc/$$/cwd; cat"}}
		f.requireNoError(stream.Send(newStartMessage(request)))
		cwd := string(must(stream.Recv()).GetStdout())
		for _, result := range []harness.Result{
			callerB.callTool(f.T, "shell_execute", harness.Args{"command": strings.Fields("ls"), "directory": cwd}),
			callerB.runCommand(f.T, "sh", "-c", "ln -s "+cwd+" link; cat link/file; chmod 0 link/file"),
		} {
			if strings.Contains(result.Text(), filepath.Dir(directoriesOfA[0])) || result.Exit() == 0 {
				f.Errorf("unexpected result: %s", result.Text())
			}
		}
		f.requireNoError(stream.CloseSend())

		// A caller's files persist across a restart, even after the caller runs chmod 0 on its workspace.
		assertOutput(f.T, callerA.runCommand(f.T, "chmod", "0", "."), "", 0)
		f.requireNoError(services.exec.Stop())
		services.exec = f.startServer("serve", "exec")
		response, err := services.newCaller("key-a").runOverGRPC("sh", "-c", "cat file ~/file")
		if string(response.GetStdout()) != "SESAME\nSESAME\n" {
			f.Errorf("after a restart: %v, %v", response, err)
		}
	})
}

func TestConfinementOfPrograms_EnforcesArgumentRulesOnDescendants(t *testing.T) {
	forEachLandlockABI(t, func(f *localFixture) {
		services := newMultiCallerFixture(f).startWithProfiles(`
  - name: all
    match: {subjects: ["key:a"]}
    commands: [sh, env, cat, ls, xargs, {name: bash, build: true}, {name: git, allow: [[status], [version]]}]`)
		callerA := services.newCaller("key-a")
		git := strings.TrimSpace(f.runScript("realpath $(command -v git)"))
		gitExecPath := strings.TrimSpace(f.runScript("git --exec-path"))
		assertContains(f.T, callerA.runLine(f.T, "git version | cat").Stdout, "git version")
		assertContains(f.T, callerA.runCommand(f.T, "ls", filepath.Dir(git)).Stdout, "\ngit\n")
		assertContains(f.T, callerA.runCommand(f.T, "env", "git", "init").Text(), "has argument rules")
		for _, command := range [][]string{
			{"sh", "-c", "git init"},
			{"xargs", "git", "init"},
			{"bash", "-c", "git init"},
			{"bash", "-c", gitExecPath + "/git-init"},
			{"bash", "-c", "cp " + git + " git && ./git init"}, {"bash", "-c", "cp " + gitExecPath + "/git git && ./git init"},
			{"cat", "<", git, ">", "git", "&&", "bash", "-c", "chmod +x git && ./git init"},
			{"git", "version", "|", "sh", "-c", "git init"}, {git, "init"},
		} {
			result := callerA.runCommand(f.T, command...)
			if result.Exit() == 0 || callerA.runCommand(f.T, "ls", ".git").Exit() == 0 {
				f.Errorf("%q: expected a denial, got %s", command, result.Text())
			}
		}
	})
}

func TestEphemeralWorkspaces_AreCreatedPerCall(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "AZSHELTER_THROWAWAY_WORKSPACES=true")
	const profiles = ` [{name: a, match: {subjects: ["key:a"]}, commands: [ls, touch]}]`
	callerA := newMultiCallerFixture(f).startWithProfiles(profiles).newCaller("key-a")
	assertOutput(t, callerA.runLine(t, "touch file && ls"), "file\n", 0)
	assertOutput(t, callerA.runCommand(t, "ls"), "", 0)
}

func TestRateLimit_AppliesPerCaller(t *testing.T) {
	t.Parallel()
	f := newMultiCallerFixture(newLocalFixture(t)).startWithProfiles(`
  - name: few
    match: {subjects: ["key:*"]}
    commands: [echo, cat, sleep]
    limits: {concurrentCommands: 1, maxTimeoutSeconds: 100}
  - {name: slow, match: {subjects: ["idp:*"]}, commands: [echo], limits: {callsPerMinute: 1}}`)
	assertRateLimited := func(_ *execv1.RunResponse, err error) {
		t.Helper()
		assertStatus(t, err, codes.ResourceExhausted, execv1.ErrorReason_ERROR_REASON_RATE_LIMITED, rpcerror.NotExecuted)
		details := status.Convert(err).Details()
		if len(details) != 2 || details[1].(*errdetails.RetryInfo).GetRetryDelay().AsDuration() <= 0 {
			t.Errorf("no positive RetryInfo delay in %v", details)
		}
	}
	callerA := f.newCaller("key-a")
	stream := must(callerA.Stream(callerA.ctx))
	f.requireNoError(stream.Send(newStartMessage(&execv1.RunRequest{Command: strings.Fields("cat"), Stdin: []byte("up")})))
	must(stream.Recv())
	assertRateLimited(callerA.runOverGRPC("echo"))
	assertError(t, callerA.runCommand(t, "echo"), "concurrentCommands", "Try again in 1 s")
	assertOutput(t, f.newCaller("key-b").runCommand(t, "echo"), "\n", 0)
	f.requireNoError(stream.CloseSend())
	must(stream.Recv())
	description := must(callerA.Describe(callerA.ctx, &execv1.DescribeRequest{}))
	if description.GetMaxTimeout().GetSeconds() != 100 || description.GetCaller() != "key:a" {
		t.Errorf("Describe returned %v", description)
	}
	must(callerA.runOverGRPC("echo"))

	callerX := f.newCaller(f.issuer.Token("x", nil))
	must(callerX.runOverGRPC("echo"))
	assertRateLimited(callerX.runOverGRPC("echo"))
	must(f.newCaller(f.issuer.Token("y", nil)).runOverGRPC("echo"))
}
