//go:build linux

package cloudshell_test

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
)

func (f *fixture) runWithError(command string) (*pb.JobResult, error) {
	response, err := f.Run(f.newContext(), &pb.RunRequest{Command: command})
	return response.GetResult(), err
}

func (f *fixture) runRequest(request *pb.RunRequest) *pb.JobResult {
	f.t.Helper()
	response, err := f.Run(f.newContext(), request)
	if err != nil {
		f.t.Fatalf("%.200q: %v", request.GetCommand(), err)
	}
	return response.GetResult()
}

func (f *fixture) runCommand(command string) *pb.JobResult {
	f.t.Helper()
	return f.runRequest(&pb.RunRequest{Command: command})
}

// assertStdout checks that command exits with 0 and prints stdout, with no stderr and no notice.
func (f *fixture) assertStdout(command, stdout string) {
	f.t.Helper()
	f.assertResult(f.runCommand(command), jobOutcome{Stdout: stdout})
}

// startJob runs command with a 1 ms timeout, and returns the ID of the running job.
func (f *fixture) startJob(command string) string {
	f.t.Helper()
	result := f.runRequest(&pb.RunRequest{Command: command, Timeout: durationpb.New(time.Millisecond)})
	if !result.GetRunning() {
		f.t.Fatalf("%q has already exited: %v", command, result)
	}
	return result.GetJob()
}

// runAsync starts a Run RPC in a goroutine, and returns a function that waits for its result.
func (f *fixture) runAsync(command string) func() (*pb.JobResult, error) {
	var (
		result *pb.JobResult
		err    error
	)
	done := make(chan struct{})
	service := f.serviceClient
	ctx := f.newContext()
	go func() {
		defer close(done)
		var response *pb.RunResponse
		response, err = service.Run(ctx, &pb.RunRequest{Command: command})
		result = response.GetResult()
	}()
	return func() (*pb.JobResult, error) {
		<-done
		return result, err
	}
}

func (f *fixture) requireResult(result *pb.JobResult, err error) *pb.JobResult {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
	return result
}

func (f *fixture) waitForJob(job string) (*pb.JobResult, error) {
	response, err := f.ReadJob(f.newContext(), &pb.ReadJobRequest{Job: job})
	return response.GetResult(), err
}

func (f *fixture) cancelJob(job string) *pb.JobResult {
	f.t.Helper()
	response, err := f.CancelJob(f.newContext(), &pb.CancelJobRequest{Job: job})
	return f.requireResult(response.GetResult(), err)
}

func (f *fixture) listJobs() []*pb.JobSummary {
	f.t.Helper()
	response, err := f.ListJobs(f.newContext(), &pb.ListJobsRequest{})
	if err != nil {
		f.t.Fatal(err)
	}
	return response.GetJobs()
}
