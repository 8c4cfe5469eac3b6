package cloudshell

import (
	"context"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/internal/policy"
	cloudshellv1 "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/services/cloudshell/internal/dispatch"
)

// handleCall checks the caller's Azure access, calls handler, and converts its error to a gRPC status.
// It discards the response if handler returns an error.
func handleCall[Response any](
	ctx context.Context, s *Service, handler func(*dispatch.Call) (*Response, error),
) (*Response, error) {
	call, release, err := s.dispatcher.NewCall(ctx, admission.FromContext(ctx))
	if err != nil {
		return nil, toStatusError(err)
	}
	defer release()
	response, err := handler(call)
	if err != nil {
		return nil, toStatusError(err)
	}
	return response, nil
}

// Run starts a job in Cloud Shell and waits for it.
func (s *Service) Run(ctx context.Context, request *cloudshellv1.RunRequest) (*cloudshellv1.RunResponse, error) {
	return handleCall(ctx, s, func(call *dispatch.Call) (*cloudshellv1.RunResponse, error) {
		result, err := s.runInCloudShell(ctx, call, request)
		return &cloudshellv1.RunResponse{Result: convertResult(result)}, err
	})
}

// RunAzureCli runs an az command line, in the sandbox or in the default session of Cloud Shell.
func (s *Service) RunAzureCli(
	ctx context.Context, request *cloudshellv1.RunAzureCliRequest,
) (*cloudshellv1.RunAzureCliResponse, error) {
	runRequest := &cloudshellv1.RunRequest{Command: normalizeAzCommand(request.GetCommand()), Timeout: request.GetTimeout()}
	return handleCall(ctx, s, func(call *dispatch.Call) (*cloudshellv1.RunAzureCliResponse, error) {
		run := s.runInCloudShell
		if call.UsesSandbox() {
			run = s.runInSandbox
		}
		result, err := run(ctx, call, runRequest)
		return &cloudshellv1.RunAzureCliResponse{Result: convertResult(result)}, err
	})
}

func (s *Service) runInCloudShell(
	ctx context.Context, call *dispatch.Call, request *cloudshellv1.RunRequest,
) (*jobs.Result, error) {
	cloudShell, err := call.AuthorizeShell(ctx)
	if err != nil {
		return nil, err
	}
	timeout, err := s.parseRunRequest(call.Profile, request)
	if err != nil {
		return nil, err
	}
	return call.AuditJob(ctx, "cloudshell job", func(ctx context.Context) (*jobs.Result, error) {
		return cloudShell.Run(ctx, convertCommand(request), timeout)
	})
}

func (s *Service) runInSandbox(
	ctx context.Context, call *dispatch.Call, request *cloudshellv1.RunRequest,
) (*jobs.Result, error) {
	timeout, err := s.parseRunRequest(call.Profile, request)
	if err != nil {
		return nil, err
	}
	return call.AuditJob(ctx, "sandbox job", func(ctx context.Context) (*jobs.Result, error) {
		return call.RunInSandbox(ctx, request.GetCommand(), timeout)
	})
}

// Reconnect opens a new terminal in the same console.
func (s *Service) Reconnect(ctx context.Context, _ *cloudshellv1.ReconnectRequest) (*cloudshellv1.ReconnectResponse, error) {
	return handleCall(ctx, s, func(call *dispatch.Call) (*cloudshellv1.ReconnectResponse, error) {
		cloudShell, err := call.AuthorizeShell(ctx)
		if err != nil {
			return nil, err
		}
		return &cloudshellv1.ReconnectResponse{}, cloudShell.Reconnect(ctx)
	})
}

// ReadJob waits for a job to finish and returns its output, or a page of it.
func (s *Service) ReadJob(ctx context.Context, request *cloudshellv1.ReadJobRequest) (*cloudshellv1.ReadJobResponse, error) {
	return handleCall(ctx, s, func(call *dispatch.Call) (*cloudshellv1.ReadJobResponse, error) {
		options, err := s.parseReadJobRequest(call.Profile, request)
		if err != nil {
			return nil, err
		}
		result, err := call.ReadJob(ctx, request.GetJob(), options)
		if err != nil {
			return nil, err
		}
		return &cloudshellv1.ReadJobResponse{Result: convertResult(result), NextOffset: result.NextOffset}, nil
	})
}

// ListJobs returns the caller's jobs, oldest first in each backend.
func (s *Service) ListJobs(ctx context.Context, _ *cloudshellv1.ListJobsRequest) (*cloudshellv1.ListJobsResponse, error) {
	return handleCall(ctx, s, func(call *dispatch.Call) (*cloudshellv1.ListJobsResponse, error) {
		summaries, notice, err := call.ListJobs(ctx)
		return &cloudshellv1.ListJobsResponse{Jobs: convertSummaries(summaries), Notice: notice}, err
	})
}

// CancelJob sends SIGTERM and then SIGKILL to a job's process tree.
func (s *Service) CancelJob(
	ctx context.Context, request *cloudshellv1.CancelJobRequest,
) (*cloudshellv1.CancelJobResponse, error) {
	return handleCall(ctx, s, func(call *dispatch.Call) (*cloudshellv1.CancelJobResponse, error) {
		result, err := call.CancelJob(ctx, request.GetJob())
		return &cloudshellv1.CancelJobResponse{Result: convertResult(result)}, err
	})
}

// ReadResource reads a resource or a collection from Resource Manager.
func (s *Service) ReadResource(
	ctx context.Context, request *cloudshellv1.ReadResourceRequest,
) (*cloudshellv1.ReadResourceResponse, error) {
	return handleCall(ctx, s, func(call *dispatch.Call) (*cloudshellv1.ReadResourceResponse, error) {
		page, err := call.ReadResource(ctx, request.GetId(), request.GetApiVersion(), request.GetPage())
		return &cloudshellv1.ReadResourceResponse{Json: page.JSON, NextPage: page.Next}, err
	})
}

// Describe returns the caller's access and limits.
func (s *Service) Describe(ctx context.Context, _ *cloudshellv1.DescribeRequest) (*cloudshellv1.DescribeResponse, error) {
	profile := admission.FromContext(ctx).Profile
	callLimits := profile.Limits.ApplyTo(s.limits)
	response := &cloudshellv1.DescribeResponse{
		UnavailableReason: s.dispatcher.GetUnavailableReason(profile),
		DefaultTimeout:    durationpb.New(min(callLimits.DefaultTimeout, callLimits.MaxTimeout)),
		MaxTimeout:        durationpb.New(callLimits.MaxTimeout),
		SandboxedCli:      s.dispatcher.UsesSandbox(profile),
		ReadOnly:          profile.Azure == policy.AzureRead,
	}
	if response.GetSandboxedCli() && profile.Azure == policy.AzureFull {
		response.AzureHosts = profile.AzureHosts
	}
	return response, nil
}
