//go:build linux

package cloudshell_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/azshelter/azshelter/internal/rpcerror"
	pb "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/test/emulator"
)

var seed = flag.Uint64("seed", 1, "random seed of TestRun_ExecutesAtMostOnceUnderFaults")

// step is one command, the fault that is injected while it runs, and its result.
type step struct {
	request  *pb.RunRequest
	expected jobOutcome
	fault    func()
	delay    time.Duration

	result *pb.JobResult
	err    error
}

// generateStep returns a command that appends id to ~/runs, which persists across containers in this test, and then
// prints output that is unique to id.
func generateStep(random *rand.Rand, id int) *step {
	lineCount := []int{1, 1, 1, 1, 1, 1, 50, 50, 2_000, 20_000}[random.IntN(10)]
	sleepCommand := []string{"", "", "", "sleep 0.05;"}[random.IntN(4)]
	code := random.IntN(4)
	return &step{
		request: &pb.RunRequest{
			Command: fmt.Sprintf(`echo %d >>~/runs; %s yes out-%[1]d | head -n %[3]d; cat >&2; exit %d`,
				id, sleepCommand, lineCount, code),
			Stdin:   fmt.Appendf(nil, "in-%d", id),
			Timeout: durationpb.New([]time.Duration{testTimeout, testTimeout, time.Millisecond}[random.IntN(3)]),
		},
		expected: jobOutcome{
			Stdout: strings.Repeat(fmt.Sprintf("out-%d\n", id), lineCount),
			Stderr: fmt.Sprintf("in-%d", id),
			Code:   int32(code),
		},
		delay: time.Duration(random.IntN(20_000)) * time.Microsecond,
	}
}

func TestRun_ExecutesAtMostOnceUnderFaults(t *testing.T) {
	const (
		commandCount = 1000
		callerCount  = 8
	)
	f := newFixture(t, emulator.Options{
		Mounted: true, SplitFrames: true, MergeFrames: true, StatusBlocks: true, Seed: *seed,
		RoundTrip: 4 * time.Millisecond, MaxTerminals: 50,
	}, withShortReadTimeout, withShortMaintenanceInterval, withOutputLimit(1<<20))

	var (
		service         atomic.Pointer[serviceClient]
		disruptionCount atomic.Int64
		restartMu       sync.Mutex
	)
	service.Store(f.serviceClient)
	faults := []struct {
		perThousand int
		inject      func()
	}{
		{60, f.azure.DropSockets},
		{4, f.azure.StallSockets},
		{20, f.azure.ExpireTokens},
		{10, func() { f.azure.Throttle(2, 0) }},
		{5, func() {
			disruptionCount.Add(1)
			f.azure.ReplaceContainer()
		}},
		{5, func() {
			disruptionCount.Add(1)
			restartMu.Lock()
			defer restartMu.Unlock()
			old := f.serviceClient
			f.serviceClient = nil
			f.restartService()
			service.Store(f.serviceClient)
			old.Close()
		}},
	}

	random := rand.New(rand.NewPCG(*seed, 0))
	steps := make([]*step, commandCount)
	queue := make(chan *step, commandCount)
	for id := range steps {
		steps[id] = generateStep(random, id)
		for _, fault := range faults {
			if random.IntN(1000) < fault.perThousand {
				steps[id].fault = fault.inject
			}
		}
		queue <- steps[id]
	}
	close(queue)

	var workers sync.WaitGroup
	for range callerCount {
		workers.Go(func() {
			for s := range queue {
				if s.fault != nil {
					workers.Go(func() {
						time.Sleep(s.delay)
						s.fault()
					})
				}
				f.runStep(s, service.Load)
			}
		})
	}
	workers.Wait()
	// Each replacement or restart can fail each caller's current and next command.
	f.assertAtMostOnce(steps, 2*callerCount*int(disruptionCount.Load()))
}

// runStep sends the command once, without retries, and reads a running job until it exits.
func (f *fixture) runStep(s *step, service func() *serviceClient) {
	response, err := service().Run(f.newContext(), s.request)
	s.result = response.GetResult()
	s.err = err
	for attemptCount := 0; s.result.GetRunning() && attemptCount < 5; attemptCount++ {
		if !strings.HasPrefix(s.expected.Stdout, string(s.result.GetStdout())) {
			f.t.Errorf("%q has unexpected partial output %.100q", s.request.GetCommand(), s.result.GetStdout())
		}
		var page *pb.ReadJobResponse
		page, s.err = service().ReadJob(f.newContext(), &pb.ReadJobRequest{Job: s.result.GetJob()})
		if s.err == nil {
			s.result = page.GetResult()
		}
	}
}

func (f *fixture) assertAtMostOnce(steps []*step, maxFailures int) {
	runLog, err := os.ReadFile(filepath.Join(f.azure.Home(), "runs"))
	if err != nil {
		f.t.Fatal(err)
	}
	runCounts := map[string]int{}
	for id := range strings.FieldsSeq(string(runLog)) {
		runCounts[id]++
	}
	expectedCodes := []errcode.Code{
		errcode.JobLost, errcode.Stopping, errcode.Unreachable, errcode.Throttled, errcode.AzureAuthFailed,
	}
	failures := map[string]int{}
	failureCount := 0
	for id, s := range steps {
		count := runCounts[fmt.Sprint(id)]
		reason, state := rpcerror.ParseErrorInfo(s.err)
		switch {
		case count > 1:
			f.t.Errorf("command %d ran %d times", id, count)
		case s.err == nil && count == 0:
			f.t.Errorf("command %d has a result, but never ran", id)
		case s.err == nil:
			f.assertResult(s.result, s.expected)
		case state == rpcerror.NotExecuted && count > 0:
			f.t.Errorf("command %d ran, but its error reports NotExecuted: %v", id, s.err)
		case !slices.Contains(expectedCodes, errcode.GetCode(s.err)):
			f.t.Errorf("command %d failed with a code that no injected fault causes: %v", id, s.err)
		default:
			failures[reason]++
			failureCount++
		}
	}
	f.t.Logf("seed %d: %d terminals, %d commands without a result: %v",
		*seed, f.azure.TerminalsOpened(), failureCount, failures)
	if failureCount > maxFailures {
		f.t.Errorf("more than %d commands had no result", maxFailures)
	}
}
