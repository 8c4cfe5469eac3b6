package authorize

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/azshelter/azshelter/internal/limits"
	"github.com/azshelter/azshelter/internal/textlimit"
	"github.com/azshelter/azshelter/services/exec/internal/cmdline"
	"github.com/azshelter/azshelter/services/exec/internal/denylist"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
)

const (
	maxVariableBytes = 64 << 10
	// maxFileCount applies to input files and to output files separately.
	maxFileCount = 1000
	// maxInputFileBytes applies to all input files together.
	maxInputFileBytes = 8 << 20
)

// Validate checks the parts of request that do not depend on the file system.
func Validate(request *Request, policy *Policy, support SandboxSupport) (*Plan, error) {
	validateCommand := validateWhitelistedCommand
	callLimits := policy.Limits.Call
	if request.Tool != nil {
		validateCommand = validateToolCommand
		callLimits.MaxTimeout = request.Tool.Spec().MaxTimeout
	}
	commandList, err := validateCommand(request, policy, support)
	if err != nil {
		return nil, err
	}
	timeout, err := resolveTimeout(request.Timeout, callLimits)
	if err != nil {
		return nil, errcode.InvalidRequest.Rejectf("Invalid timeout: %v.", err)
	}
	if err := validateStreams(request); err != nil {
		return nil, err
	}
	if err := validateEnv(request.Env, policy.Profile.Variables); err != nil {
		return nil, err
	}
	if err := validateFileLimits(request); err != nil {
		return nil, err
	}
	return &Plan{
		Request:          request,
		Policy:           policy,
		CommandList:      commandList,
		Timeout:          timeout,
		MaxTimeout:       callLimits.MaxTimeout,
		OutputLimitBytes: cmp.Or(int(request.OutputLimitBytes), callLimits.OutputBytes),
	}, nil
}

func validateWhitelistedCommand(request *Request, policy *Policy, support SandboxSupport) (cmdline.CommandList, error) {
	if err := policy.CheckAvailable(support); err != nil {
		return nil, err
	}
	parse := cmdline.Parse
	if request.DisableOperators {
		parse = cmdline.ParseLiteral
	}
	commandList, err := parse(request.Args)
	if err != nil {
		return nil, err
	}
	for stage := range commandList.Stages() {
		if err := policy.authorizeStage(stage.Args).toError(); err != nil {
			return nil, err
		}
		if support.IsEnabled() {
			continue
		}
		if err := denylist.Check(stage.Args); err != nil {
			return nil, err
		}
	}
	return commandList, nil
}

func validateToolCommand(request *Request, policy *Policy, support SandboxSupport) (cmdline.CommandList, error) {
	spec := request.Tool.Spec()
	if request.Tunnel == nil {
		return nil, errcode.InvalidRequest.Rejectf("%s needs the Stream RPC, which carries its tunnel.", spec.RequestField)
	}
	if _, err := request.Tool.Authorize(policy.Profile); err != nil {
		return nil, err
	}
	if !support.IsEnabled() {
		return nil, errcode.SandboxUnavailable.Rejectf(
			"%s is rejected because the sandbox is unavailable: %v. Only the sandbox restricts it to its tunnel.",
			spec.Program, support.ProbeErr)
	}
	if err := request.Tool.Validate(request.Args, request.Env, request.Credentials); err != nil {
		return nil, err
	}
	return cmdline.ParseLiteral(request.Args)
}

func resolveTimeout(requested *time.Duration, callLimits limits.CallLimits) (time.Duration, error) {
	if requested == nil {
		return callLimits.ResolveTimeout(nil)
	}
	return callLimits.ResolveTimeout(durationpb.New(*requested))
}

func validateStreams(request *Request) error {
	if len(request.Stdin) > limits.MaxStdinBytes {
		return errcode.InvalidRequest.Rejectf(
			"stdin has %d bytes, over the limit of %d. Put it in a file, or use the Stream RPC.",
			len(request.Stdin), limits.MaxStdinBytes)
	}
	if request.OutputLimitBytes < 0 || request.OutputLimitBytes > limits.MaxOutputBytes {
		return errcode.InvalidRequest.Rejectf(
			"output_limit_bytes must be between 0 and %d. The Stream RPC returns output of any size.", limits.MaxOutputBytes)
	}
	return nil
}

func validateEnv(env map[string]string, allowedNames []string) error {
	for name, value := range env {
		if !slices.Contains(allowedNames, name) {
			return errcode.CommandNotAllowed.Rejectf("Variable not allowed: %s. The operator can list it in %s.",
				textlimit.Excerpt(name), setting.Variables)
		}
		if strings.ContainsRune(value, 0) || len(name)+len(value) > maxVariableBytes {
			return errcode.InvalidRequest.Rejectf("The variable %s contains a zero byte or is over the limit of %d bytes.",
				name, maxVariableBytes)
		}
	}
	return nil
}

func validateFileLimits(request *Request) error {
	totalBytes := 0
	for _, file := range request.InputFiles {
		totalBytes += len(file.Content)
	}
	if max(len(request.InputFiles), len(request.OutputFiles)) > maxFileCount || totalBytes > maxInputFileBytes {
		return errcode.InvalidRequest.Rejectf(
			"A call has at most %d files in each of input_files and output_files, and at most %d bytes of input files. "+
				"Stream an archive instead.", maxFileCount, maxInputFileBytes)
	}
	return nil
}
