//go:build linux

package exec_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/azshelter/azshelter/internal/admission/admissiontest"
	"github.com/azshelter/azshelter/internal/limits"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/internal/textlimit"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/services/exec"
)

func TestRun_TenThousandMixedCallsLeakNothing(t *testing.T) {
	const callerCount = 8
	const callsPerCaller = 1250
	temp := t.TempDir()
	workspace := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("TMPDIR", temp)
	initialFDCount := countFiles(t, "/proc/self/fd/*")
	initialFilters := listFilterCounts(t)
	profile := policy.Profile{Commands: []policy.Command{{Name: "bash", Hosts: []string{"listed.example"}}}}
	for name := range strings.FieldsSeq("echo cat sh sleep setsid touch yes head") {
		profile.Commands = append(profile.Commands, policy.Command{Name: name})
	}
	controller := admissiontest.NewLocalController(profile)
	service, err := exec.New(exec.Config{
		Admission: controller, Workspace: []string{workspace},
		Limits:   limits.CallLimits{DefaultTimeout: time.Minute, MaxTimeout: time.Minute, OutputBytes: 1000},
		MaxCalls: callerCount, MaxProcesses: 100, MaxMemoryBytes: 1 << 30, MaxDiskBytes: 1 << 30, MaxOutputBytes: 1 << 20,
		MaxLandlockABI: 1, Logger: slog.Default(),
	})
	if err != nil {
		t.Fatal(err)
	}
	conn := admissiontest.Conn{Controller: controller, Description: &execv1.ExecService_ServiceDesc, Service: service}
	client := execv1.NewExecServiceClient(conn)
	var group errgroup.Group
	for caller := range uint64(callerCount) {
		group.Go(func() error {
			random := rand.New(rand.NewPCG(1, caller))
			for i := range callsPerCaller {
				if err := runRandomCall(t.Context(), client, random, fmt.Sprint(caller, "-", i)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		t.Error(err)
	}

	// The service is still running, so any resource that it has now would leak indefinitely.
	if _, err := unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil); err != unix.ECHILD {
		t.Errorf("a child process remains: %v", err)
	}
	addedFDCount := countFiles(t, "/proc/self/fd/*") - initialFDCount
	threadCount := countFiles(t, "/proc/self/task/*")
	if addedFDCount > 40 || threadCount > 100 {
		t.Errorf("the service has %d more descriptors and %d threads", addedFDCount, threadCount)
	}
	if remaining := listFiles(t, temp+"/*/call-*"); len(remaining) > 0 {
		t.Errorf("%d ephemeral workspaces remain, such as %s", len(remaining), remaining[0])
	}
	// These files also prove that the patterns match the service's directory.
	if fileCount := countFiles(t, temp+"/*/tmp/*"); fileCount != callerCount {
		t.Errorf("TMPDIR has %d files, expected one for each of the %d callers", fileCount, callerCount)
	}
	service.Close()
	if remaining := listFiles(t, temp+"/*"); len(remaining) > 0 {
		t.Errorf("temporary directories remain after Close: %v", remaining)
	}
	deadline := time.Now().Add(time.Minute)
	for listFilterCounts(t) != initialFilters || countFiles(t, "/proc/self/fd/*") > initialFDCount {
		if time.Now().After(deadline) {
			t.Fatalf("after Close: filters %q and %d descriptors; before: %q and %d",
				listFilterCounts(t), countFiles(t, "/proc/self/fd/*"), initialFilters, initialFDCount)
		}
		time.Sleep(10 * time.Millisecond)
	}
	goleak.VerifyNone(t)
}

// runRandomCall makes a random kind of call, and checks that it outputs callID or ends with the expected error.
func runRandomCall(ctx context.Context, service execv1.ExecServiceClient, random *rand.Rand, callID string) error {
	callerID := callID[:1]
	request := &execv1.RunRequest{Command: []string{"echo", callID}}
	isExpected := func(response *execv1.RunResponse, err error) bool {
		return err == nil && string(response.GetStdout()) == callID+"\n"
	}
	shortTimeout := time.Duration(1 + random.Int64N(int64(5*time.Millisecond)))
	daemon := []string{"sh", "-c", "setsid sleep 100 & sleep 100"}
	switch random.IntN(12) {
	case 0:
		request.Command = strings.Fields("cat | cat > " + callerID + " && touch " + callerID + " && cat < " + callerID)
		request.Stdin = []byte(callID + "\n")
	case 1:
		request.Command = []string{"sh", "-c", "setsid sleep 100 >&- 2>&- & echo " + callID}
	case 2:
		// The case pattern ties the workspace to the glob that looks for leaked ones.
		script := `case $PWD in */azshelter-*/call-*/work) echo $0 >f; cat f >"$TMPDIR/f"; cat "$TMPDIR/f"; esac`
		request.Command = []string{"sh", "-c", script, callID}
		request.ThrowawayWorkspace = true
	case 3:
		request.Command = daemon
		request.Timeout = durationpb.New(shortTimeout)
		isExpected = func(response *execv1.RunResponse, _ error) bool { return response.GetTimedOut() }
	case 4:
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, shortTimeout)
		defer cancel()
		request.Command = daemon
		isExpected = func(_ *execv1.RunResponse, err error) bool { return status.Code(err) == codes.DeadlineExceeded }
	case 5:
		request.Command = strings.Fields("echo > ../outside")
		isExpected = func(_ *execv1.RunResponse, err error) bool { return status.Code(err) == codes.PermissionDenied }
	case 6:
		request.Command = []string{"yes"}
		isExpected = func(response *execv1.RunResponse, _ error) bool {
			return response.GetExceededLimit() == execv1.Limit_LIMIT_OUTPUT
		}
	case 7:
		// One connection to the proxy stays idle, the proxy rejects one, and the sandbox denies a direct one.
		const proxy = "/dev/tcp/127.0.0.77/3128"
		script := "exec 3<>" + proxy + " 4<>" + proxy + "; : </dev/tcp/127.0.0.1/1; echo >&4; read <&4 && echo " + callID
		request.Command = []string{"bash", "-c", script}
	case 8:
		request.Command = []string{"sh", "-c", `echo $0 >"$TMPDIR/$1"; cat "$TMPDIR/$1"`, callID, callerID}
	}
	if response, err := service.Run(ctx, request); !isExpected(response, err) {
		return fmt.Errorf("%q returned %s, %w", request.GetCommand(), textlimit.Excerpt(response.String()), err)
	}
	return nil
}

func countFiles(t *testing.T, pattern string) int { return len(listFiles(t, pattern)) }

func listFiles(t *testing.T, pattern string) []string {
	matches, err := filepath.Glob(pattern)
	if err != nil {
		t.Fatal(err)
	}
	return matches
}

// listFilterCounts returns the distinct seccomp filter counts of the threads of this process.
func listFilterCounts(t *testing.T) string {
	seen := map[string]bool{}
	for _, file := range listFiles(t, "/proc/self/task/*/status") {
		if status, err := os.ReadFile(file); err == nil {
			seen[string(regexp.MustCompile(`Seccomp_filters:.*`).Find(status))] = true
		}
	}
	return fmt.Sprint(seen)
}
