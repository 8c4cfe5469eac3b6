//go:build linux

package e2e

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/azshelter/azshelter/internal/rpc"
	"github.com/azshelter/azshelter/internal/rpcerror"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/test/harness"
)

// newTimeoutContext returns a context that ends after harness.Timeout or with the test.
func newTimeoutContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Timeout)
	t.Cleanup(cancel)
	return ctx
}

func assertStatus(t *testing.T, err error, code codes.Code, reason execv1.ErrorReason, state rpcerror.ExecutionState) {
	t.Helper()
	actualReason, actualState := rpcerror.ParseErrorInfo(err)
	if status.Code(err) != code || actualReason != reason.String() || actualState != state {
		t.Errorf("expected %v, %v, execution state %s; got %v, %s, execution state %s",
			code, reason, state, err, actualReason, actualState)
	}
}

func TestGRPC_ServesHealthAndReflection(t *testing.T) {
	t.Parallel()
	ctx := newTimeoutContext(t)
	_, exec, cloudShell := newLocalFixture(t).startServices()
	for service, server := range map[string]*harness.Process{
		"azshelter.exec.v1.ExecService":             exec,
		"azshelter.cloudshell.v1.CloudShellService": cloudShell,
	} {
		conn := must(rpc.Dial(server.Address, rpc.TLSOptions{}, rpc.RoundRobin))
		defer conn.Close()
		health := must(healthv1.NewHealthClient(conn).Check(ctx, &healthv1.HealthCheckRequest{Service: service}))
		if health.GetStatus() != healthv1.HealthCheckResponse_SERVING {
			t.Errorf("%s is %v", service, health)
		}
		reflection := must(reflectionv1.NewServerReflectionClient(conn).ServerReflectionInfo(ctx))
		mustSucceed(reflection.Send(&reflectionv1.ServerReflectionRequest{
			MessageRequest: &reflectionv1.ServerReflectionRequest_ListServices{},
		}))
		assertContains(t, must(reflection.Recv()).String(), service)
	}
}

func TestRunRPC_ReturnsResultsAndTypedErrors(t *testing.T) {
	t.Parallel()
	ctx := newTimeoutContext(t)
	f := newLocalFixture(t, "ALLOW_COMMANDS=sh,cat,sleep", "AZSHELTER_CALLER_VARIABLES=COLOUR", "AZSHELTER_MAX_CALLS=1")
	_, client := f.startExec()

	response := must(client.Run(ctx, &execv1.RunRequest{
		Command: []string{"sh", "-c", "cat; echo $COLOUR >&2; exit 3"}, Stdin: []byte("\x00\xff345678"),
		Variables: map[string]string{"COLOUR": "red"}, OutputLimitBytes: 4,
	}))
	gap := response.GetStdoutGap()
	hasExpectedStdout := string(response.GetStdout()) == "\x00\xff78" && gap.GetOffset() == 2 && gap.GetSize() == 4
	if !hasExpectedStdout || string(response.GetStderr()) != "red\n" || response.GetExitCode() != 3 {
		t.Errorf("unexpected result: %v", response)
	}

	_, err := client.Run(ctx, &execv1.RunRequest{Command: strings.Fields("rm")})
	assertStatus(t, err, codes.PermissionDenied, execv1.ErrorReason_ERROR_REASON_COMMAND_NOT_ALLOWED, rpcerror.NotExecuted)
	_, err = client.Run(ctx, &execv1.RunRequest{
		Command:   strings.Fields("cat"),
		Variables: map[string]string{"LD_PRELOAD": "x"},
	})
	assertStatus(t, err, codes.PermissionDenied, execv1.ErrorReason_ERROR_REASON_COMMAND_NOT_ALLOWED, rpcerror.NotExecuted)
	_, err = client.Run(ctx, &execv1.RunRequest{
		Command:    strings.Fields("cat"),
		InputFiles: []*execv1.File{{Path: "fine"}, {Path: "../x"}},
	})
	assertStatus(t, err, codes.PermissionDenied, execv1.ErrorReason_ERROR_REASON_PATH_NOT_ALLOWED, rpcerror.NotExecuted)
	if pathExists(f.workspace + "/fine") {
		t.Error("a rejected call wrote a file")
	}

	slow := f.newSleepProcess("slow")
	deadlineCtx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	slowRequest := &execv1.RunRequest{Command: slow.command(), Timeout: durationpb.New(time.Hour)}
	go client.Run(deadlineCtx, slowRequest) //nolint:errcheck // Its deadline passes.
	slow.waitForStart(t)
	_, err = client.Run(ctx, &execv1.RunRequest{Command: strings.Fields("cat")})
	assertStatus(t, err, codes.ResourceExhausted, execv1.ErrorReason_ERROR_REASON_BUSY, rpcerror.NotExecuted)
	waitUntil(t, "the deadline kills the command", slow.isReaped)
}

func TestRunRPC_TransfersFilesThroughEphemeralWorkspace(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=sh,cat,ln,mkdir,chmod")
	shared := f.writeFile("shared", "shared")
	secret := f.writeFile(f.outsideDir+"/secret", "secret")
	_, client := f.startExec()
	script := "pwd; cat " + shared + "; cat >out; chmod +x out; ln -s " + secret + " link; " +
		"mkdir -p locked/in; chmod 0 locked"
	response := must(client.Run(newTimeoutContext(t), &execv1.RunRequest{
		Command:            []string{"sh", "-c", script, "<", "deep/in"},
		InputFiles:         []*execv1.File{{Path: "deep/in", Content: []byte("\x00data")}},
		OutputFiles:        []string{"out", "link", "missing"},
		ThrowawayWorkspace: true,
	}))
	files := response.GetOutputFiles()
	if len(files) != 1 || string(files[0].GetContent()) != "\x00data" || !files[0].GetExecutable() {
		t.Errorf("unexpected result: %v", response)
	}
	notes := strings.Join(response.GetNotes(), "\n")
	assertContains(t, notes, `denied permission to read "`+shared, "link: outside", "missing: no such file")
	directory := strings.TrimSpace(string(response.GetStdout()))
	if !strings.HasPrefix(directory, f.tempDir) || pathExists(directory) {
		t.Errorf("the ephemeral workspace %q is outside TMPDIR or was not removed", directory)
	}
}

func newStartMessage(request *execv1.RunRequest) *execv1.StreamRequest {
	event := &execv1.StreamRequest_Start{Start: request}
	return &execv1.StreamRequest{Event: event}
}

func startStream(
	t *testing.T,
	client execv1.ExecServiceClient,
	request *execv1.RunRequest,
) execv1.ExecService_StreamClient {
	stream := must(client.Stream(newTimeoutContext(t)))
	mustSucceed(stream.Send(newStartMessage(request)))
	return stream
}

func TestStreamRPC_ForwardsStdinAndSignals(t *testing.T) {
	t.Parallel()
	_, client := newLocalFixture(t, "ALLOW_COMMANDS=sh").startExec()
	stream := startStream(t, client, &execv1.RunRequest{
		Command: []string{"sh", "-c", "trap 'echo bye; exit 7' INT; while read -r line; do echo got $line; done"},
		Stdin:   []byte("1\n"),
	})
	receiveNext := func() *execv1.StreamResponse {
		for {
			if response := must(stream.Recv()); !response.GetStdinTaken() {
				return response
			}
		}
	}
	assertContains(t, string(receiveNext().GetStdout()), "got 1")
	mustSucceed(stream.Send(&execv1.StreamRequest{Event: &execv1.StreamRequest_Stdin{Stdin: []byte("2\n")}}))
	assertContains(t, string(receiveNext().GetStdout()), "got 2")
	mustSucceed(stream.Send(&execv1.StreamRequest{Event: &execv1.StreamRequest_Signal{Signal: execv1.Signal_SIGNAL_INT}}))
	assertContains(t, string(receiveNext().GetStdout()), "bye")
	if end := receiveNext().GetEnd(); end.GetExitCode() != 7 {
		t.Errorf("unexpected result: %v", end)
	}

	stream = startStream(t, client, &execv1.RunRequest{Command: []string{"sh"}})
	mustSucceed(stream.Send(&execv1.StreamRequest{}))
	_, err := stream.Recv()
	assertStatus(t, err, codes.InvalidArgument, execv1.ErrorReason_ERROR_REASON_INVALID_REQUEST, rpcerror.ExecutionUnknown)
}

func TestStreamRPC_AppliesBackpressure(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=head,touch", "AZSHELTER_MAX_CALLS=1")
	_, client := f.startExec()
	largeOutputCommand := strings.Fields("head -c 64M /dev/zero && touch finished")

	stream := startStream(t, client, &execv1.RunRequest{Command: largeOutputCommand, Timeout: durationpb.New(time.Second)})
	must(stream.Recv())
	waitUntil(t, "the concurrency slot is released", func() bool {
		_, err := client.Run(t.Context(), &execv1.RunRequest{Command: strings.Fields("head")})
		return err == nil
	})
	if pathExists(f.workspace + "/finished") {
		t.Fatal("the server buffered all output instead of applying backpressure")
	}

	stream = startStream(t, client, &execv1.RunRequest{
		Command: largeOutputCommand,
		Timeout: durationpb.New(harness.Timeout),
	})
	receivedBytes := 0
	for response := must(stream.Recv()); response.GetEnd() == nil; response = must(stream.Recv()) {
		receivedBytes += len(response.GetStdout())
	}
	if receivedBytes != 64<<20 || !pathExists(f.workspace+"/finished") {
		t.Errorf("a client that reads got %d bytes", receivedBytes)
	}
}

func TestRunCommand_ForwardsStreamsExitCodeAndSignals(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=sh,sleep,gzip,yes,pwd,sort,echo")
	server, _ := f.startExec()
	f.setEnv("AZSHELTER_EXEC_ADDRESS="+server.Address).writeFile("sub/file", "")
	for script, expected := range map[string]string{
		`seq 500000 | azshelter run -- gzip -1 | azshelter run gzip -d | cmp - <(seq 500000) && echo same`: "same\n",
		`azshelter run -- sh -c 'echo out; echo err >&2; exit 3' 2>/dev/null || echo $?`:                   "out\n3\n",
		`azshelter run -- yes | head -1; echo ${PIPESTATUS[0]}`:                                            "y\n141\n",
		`cd sub; azshelter run -- pwd`:                                                                     f.workspace + "/sub\n",
		`azshelter run --operators -- echo -- --help '|' sort`:                                             "-- --help\n",
		`azshelter run -- echo '|' ';' '\;'`:                                                               "| ; \\;\n",
		`azshelter run -- echo '2>&1' '2>' '\2>'`:                                                          "2>&1 2> \\2>\n",
		`azshelter run --token-file missing -- echo 2>/dev/null || echo $?`:                                "125\n",
		`azshelter run --tls-ca sub/file -- echo 2>/dev/null || echo $?`:                                   "125\n",
		`azshelter run --unknown -- echo 2>/dev/null || echo $?`:                                           "125\n",
		`azshelter run --timeout soon -- echo 2>/dev/null || echo $?`:                                      "125\n",
		`azshelter run --directory sub -- pwd`:                                                             f.workspace + "/sub\n",
		`echo kept | { azshelter run -n -- sort; cat; }`:                                                   "kept\n",
		`azshelter run -- rm x 2>/dev/null || echo $?`:                                                     "126\n",
		`azshelter run --timeout 1 -- sleep 300 2>/dev/null || echo $?`:                                    "124\n",
	} {
		if actual := f.runScript(script); actual != expected {
			t.Errorf("%s: got %q", script, actual)
		}
	}

	// A signal is delivered even while unread stdin is queued.
	nonReader := f.newSleepProcess("deaf")
	command := f.Command(append([]string{"run", "--"}, nonReader.command()...)...)
	input := must(command.StdinPipe())
	f.requireNoError(command.Start())
	go io.Copy(input, bytes.NewReader(make([]byte, 32<<20))) //nolint:errcheck // It is never read.
	nonReader.waitForStart(t)
	f.requireNoError(command.Process.Signal(syscall.SIGTERM))
	defer time.AfterFunc(harness.Timeout, func() { _ = command.Process.Signal(os.Kill) }).Stop()
	exitErr, _ := errors.AsType[*exec.ExitError](command.Wait())
	if exitErr == nil || exitErr.ExitCode() != 143 || !nonReader.isReaped() {
		t.Errorf("got %v; command reaped: %v", exitErr, nonReader.isReaped())
	}
}

func TestExampleClient_PrintsExpectedOutput(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=sort,wc", "AZSHELTER_WORKSPACE=")
	server, _ := f.startExec()
	expected := "allowed: [sort wc]\nrm: PermissionDenied\nsorted.txt: \"apple\\npear\\n\"\n1000\nexit code: 0\n"
	if actual := f.runScript("client " + server.Address); actual != expected {
		t.Errorf("unexpected result: %q", actual)
	}
}

func TestExampleClient_FailsWhenCommandFails(t *testing.T) {
	t.Parallel()
	for _, testCase := range []struct{ program, script, expected string }{
		{"sort", "exec sleep 300", `sort: killed: ["Command timed out`},
		{"sort", "exit 2", "sort: exit code 2"},
		{"wc", "exec sleep 300", `wc: killed: ["Command timed out`},
	} {
		f := newLocalFixture(t, "ALLOW_COMMANDS=sort,wc,sleep", "AZSHELTER_DEFAULT_TIMEOUT=2")
		f.writeFile(f.outsideDir+"/bin/"+testCase.program, "#!/bin/sh\n"+testCase.script+"\n")
		server, _ := f.setEnv("PATH=" + f.outsideDir + "/bin:" + programDir + ":/usr/bin:/bin").startExec()
		assertContains(t, f.runScript("! client "+server.Address), testCase.expected)
	}
}

func TestDisableOperators_PassesArgumentsUnchanged(t *testing.T) {
	t.Parallel()
	_, client := newLocalFixture(t, "ALLOW_COMMANDS=printf").startExec()
	arguments := []string{
		">", "file", "|", "rm", ";", "&&", "||", "<", ">>", "2>&1", "2>", "2>>", "2>/dev/null", `\;`, `\\>`,
	}
	request := &execv1.RunRequest{Command: append([]string{"printf", "%s "}, arguments...), DisableOperators: true}
	stdout := string(must(client.Run(t.Context(), request)).GetStdout())
	if stdout != strings.Join(arguments, " ")+" " {
		t.Errorf("stdout is %q", stdout)
	}
	for expected, command := range map[string][]string{
		"No command provided": nil,
		"Empty command":       {""},
		"not allowed":         {"rm"},
	} {
		_, err := client.Run(t.Context(), &execv1.RunRequest{Command: command, DisableOperators: true})
		assertContains(t, status.Convert(err).Message(), expected)
	}
}
