package cloudshell

import (
	"regexp"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/internal/jobs"
	"github.com/azshelter/azshelter/internal/limits"
	"github.com/azshelter/azshelter/internal/policy"
	cloudshellv1 "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/services/cloudshell/internal/dispatch"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/driver"
)

const (
	maxSessionNameBytes = 100
	// maxOffset exceeds the size of any stream, and adding a page size to it cannot overflow.
	maxOffset = 1 << 40
)

var (
	leadingCommentsPattern = regexp.MustCompile(`^(\s|#.*)*`)
	azPrefixPattern        = regexp.MustCompile(`^az($|[\s;&|<>])`)
)

// BuildAuditRecord implements admission.AuditedService.
func (s *Service) BuildAuditRecord(request any) audit.Record {
	record := audit.Record{Service: dispatch.ServiceName}
	switch request := request.(type) {
	case *cloudshellv1.RunRequest:
		record.Command = []string{request.GetCommand()}
		record.Session = request.GetSession()
		record.StdinBytes = int64(len(request.GetStdin()))
	case *cloudshellv1.RunAzureCliRequest:
		record.Command = []string{normalizeAzCommand(request.GetCommand())}
	case *cloudshellv1.ReadResourceRequest:
		record.Resource = request.GetId()
	case interface{ GetJob() string }:
		record.Job = request.GetJob()
	}
	return record
}

// normalizeAzCommand removes leading comments, and adds the "az" that a request may omit.
func normalizeAzCommand(command string) string {
	commandLine := leadingCommentsPattern.ReplaceAllString(command, "")
	if commandLine != "" && !azPrefixPattern.MatchString(commandLine) {
		return "az " + commandLine
	}
	return commandLine
}

// parseRunRequest validates request and returns its effective timeout.
func (s *Service) parseRunRequest(profile *policy.Profile, request *cloudshellv1.RunRequest) (time.Duration, error) {
	if err := validateRunRequest(request); err != nil {
		return 0, err
	}
	return s.resolveTimeout(profile, request.GetTimeout())
}

func validateRunRequest(request *cloudshellv1.RunRequest) error {
	rejectf := errcode.InvalidRequest.Rejectf
	command := request.GetCommand()
	_, isKnownShell := cloudshellv1.Shell_name[int32(request.GetShell())]
	switch {
	case strings.TrimSpace(command) == "":
		return rejectf("The command is empty. Send the text to run.")
	case len(command) > limits.MaxCommandBytes:
		return rejectf("The command is %d bytes long, and the limit is %d. Send data as stdin instead.",
			len(command), limits.MaxCommandBytes)
	case strings.ContainsRune(command, 0):
		return rejectf("The command contains a NUL character, which a shell cannot read. Send binary data as stdin instead.")
	case len(request.GetStdin()) > limits.MaxStdinBytes:
		return rejectf("The standard input is %d bytes long, and the limit is %d. Send it in several calls.",
			len(request.GetStdin()), limits.MaxStdinBytes)
	case len(request.GetSession()) > maxSessionNameBytes:
		return rejectf("The session's name is longer than %d bytes. Choose a shorter one.", maxSessionNameBytes)
	case !isKnownShell:
		return rejectf("The shell is unknown. Choose bash or pwsh.")
	}
	return nil
}

func (s *Service) parseReadJobRequest(profile *policy.Profile, request *cloudshellv1.ReadJobRequest) (jobs.ReadOptions, error) {
	if request.GetOffset() < 0 || request.GetOffset() > maxOffset {
		return jobs.ReadOptions{}, errcode.InvalidRequest.Rejectf("The offset is out of range. " +
			"Start at 0, and continue from the next_offset of each page.")
	}
	// Unlike in a RunRequest, a timeout of zero is valid: the read does not wait.
	if request.GetTimeout() != nil && request.GetTimeout().AsDuration() == 0 {
		return jobs.ReadOptions{Offset: request.Offset}, nil
	}
	timeout, err := s.resolveTimeout(profile, request.GetTimeout())
	return jobs.ReadOptions{Timeout: timeout, Offset: request.Offset}, err
}

func (s *Service) resolveTimeout(profile *policy.Profile, requested *durationpb.Duration) (time.Duration, error) {
	timeout, err := profile.Limits.ApplyTo(s.limits).ResolveTimeout(requested)
	if err != nil {
		return 0, errcode.InvalidRequest.Rejectf("The request is invalid: %v.", err)
	}
	return timeout, nil
}

func convertCommand(request *cloudshellv1.RunRequest) driver.Command {
	return driver.Command{
		Script:     request.GetCommand(),
		Stdin:      request.GetStdin(),
		PowerShell: request.GetShell() == cloudshellv1.Shell_SHELL_PWSH,
		Session:    request.GetSession(),
	}
}
