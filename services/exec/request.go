package exec

import (
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
	"github.com/azshelter/azshelter/services/exec/internal/authorize"
)

func (s *Service) convertRequest(message *execv1.RunRequest) *authorize.Request {
	request := &authorize.Request{
		Args:             message.GetCommand(),
		DisableOperators: message.GetDisableOperators(),
		Directory:        message.GetDirectory(),
		Env:              message.GetVariables(),
		Stdin:            message.GetStdin(),
		OutputLimitBytes: message.GetOutputLimitBytes(),
		IsEphemeral:      message.GetThrowawayWorkspace() || s.config.EphemeralWorkspaces,
		OutputFiles:      message.GetOutputFiles(),
	}
	if timeout := message.GetTimeout(); timeout != nil {
		request.Timeout = new(timeout.AsDuration())
	}
	for _, file := range message.GetInputFiles() {
		request.InputFiles = append(request.InputFiles,
			authorize.File{Path: file.GetPath(), Content: file.GetContent(), IsExecutable: file.GetExecutable()})
	}
	request.Tool, request.Credentials = s.tools.selectTool(message)
	return request
}
