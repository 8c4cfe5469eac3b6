//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/azshelter/azshelter/test/harness"
)

// stdioProgram is the command line and environment of an MCP server that uses the stdio transport.
type stdioProgram struct {
	config harness.ProcessConfig
	args   []string
}

// start starts and initializes the server, and finds its tool that has a "command" argument.
// If the returned client is not nil, the caller must stop it even if there is an error.
func (p *stdioProgram) start(ctx context.Context) (*harness.StdioClient, runner, error) {
	server, err := p.config.Start(p.args...)
	if err != nil {
		return nil, nil, err
	}
	var list struct {
		Tools []struct {
			Name        string
			InputSchema struct{ Properties map[string]struct{ Type any } }
		}
	}
	if err := server.Initialize(ctx); err != nil {
		return server, nil, err
	}
	if err := server.Request(ctx, "tools/list", harness.Args{}, &list); err != nil {
		return server, nil, err
	}
	for _, listed := range list.Tools {
		if command, found := listed.InputSchema.Properties["command"]; found {
			return server, tool{listed.Name, command.Type == "string"}.newRunner(server.Client), nil
		}
	}
	return server, nil, errors.New(`no tool has a "command" argument`)
}

type tool struct {
	name            string
	isCommandString bool
}

var shellExecute = tool{name: "shell_execute"}

func (t tool) newRunner(client *harness.Client) runner {
	return func(ctx context.Context, work workload) (string, error) {
		args := harness.Args{"command": work.command, "stdin": work.stdin}
		if t.isCommandString {
			args["command"] = strings.Join(work.command, " ")
		}
		result, err := client.Call(ctx, t.name, args)
		if err != nil {
			return "", err
		}
		if result.IsError || result.Exit() > 0 {
			return "", errors.New(result.Text())
		}
		if result.ExitCode == nil {
			// A peer without structured content returns either plain text or a JSON object as text.
			text := result.Text()
			if !strings.HasPrefix(text, "{") || json.Unmarshal([]byte(text), &result.Output) != nil {
				return text, nil
			}
		}
		return result.Stdout, nil
	}
}
