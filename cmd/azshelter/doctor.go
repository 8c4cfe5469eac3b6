package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/azshelter/azshelter/internal/doctor"
	"github.com/azshelter/azshelter/internal/policy"
)

type doctorCommand struct {
	Onboard  bool               `help:"Create ephemeral Cloud Shell settings for you, if you have none."`
	Services singleProcessFlags `embed:""`
}

func (c doctorCommand) Run(ctx context.Context, parsed *kong.Context, log *slog.Logger, warnings envWarnings) error {
	rt, err := newRuntime(ctx, c.Services.buildRuntimeOptions(0, c.selectListenerFlags()), log, warnings)
	if err != nil {
		return err
	}
	defer rt.close()
	printer := doctor.Printer{Out: os.Stdout}
	for _, warning := range warnings {
		printer.Print(doctor.Check{Name: "settings", HasFailed: true, Detail: warning})
	}

	// This must precede startBackends, which may remove entries from PATH.
	clientConfig, err := buildClientConfig(parsed)
	if err != nil {
		return err
	}
	backends, err := c.Services.startBackends(rt)
	if err != nil {
		return err
	}
	for _, check := range backends.exec.Diagnose() {
		printer.Print(check)
	}
	if !rt.admission.IsAuthRequired() {
		for check := range backends.cloudShell.Diagnose(rt.Context(), c.Onboard) {
			printer.Print(check)
		}
		fmt.Printf("\nAn MCP client configuration with these settings:\n\n%s\n", clientConfig)
	}
	if printer.Failed {
		return errors.New("some checks failed")
	}
	return nil
}

// selectListenerFlags returns non-nil flags if the policy has no profile for the local user. doctor then checks the
// policy as a network server would load it, with authentication enabled.
func (c doctorCommand) selectListenerFlags() *listenerFlags {
	loaded, err := policy.Load(c.Services.Admission.Policy)
	if err != nil || hasLocalProfile(loaded) {
		return nil
	}
	return &listenerFlags{}
}

// clientConfigEnvNames are copied from doctor's environment into the client configuration.
var clientConfigEnvNames = []string{
	"PATH", "LANG", "TZ", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR",
	"AZURE_TOKEN_CREDENTIALS", "AZURE_TENANT_ID", "AZURE_CONFIG_DIR",
}

// buildClientConfig returns an mcpServers JSON document with the current flags and environment. It has to be explicit,
// because a desktop client starts servers with a minimal PATH and a different working directory.
func buildClientConfig(parsed *kong.Context) ([]byte, error) {
	env := map[string]string{}
	for _, name := range clientConfigEnvNames {
		if value := os.Getenv(name); value != "" {
			env[name] = value
		}
	}
	for _, flag := range parsed.Flags() {
		value, isSet := formatFlagAsEnv(flag)
		if isSet && flag.Name != "onboard" && flag.Name != "help" {
			env[flag.Envs[len(flag.Envs)-1]] = value
		}
	}
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	server := map[string]any{"command": executable, "args": []string{"stdio"}, "env": env}
	return json.MarshalIndent(map[string]any{"mcpServers": map[string]any{"azshelter": server}}, "", "  ")
}

// formatFlagAsEnv returns flag's value in the syntax of its environment variable. isSet is false for the default.
func formatFlagAsEnv(flag *kong.Flag) (value string, isSet bool) {
	switch target := flag.Target.Interface().(type) {
	case stringList:
		return strings.Join(target, ","), target != nil
	case relativePathList:
		return strings.Join(target, ","), target != nil
	case patternList:
		return strings.Join(target, ","), target != nil
	case bool:
		return "true", target
	case directoryList:
		return strings.Join(makeAbsolute(target), string(os.PathListSeparator)), target != nil
	}
	value = fmt.Sprint(flag.Target.Interface())
	return value, value != flag.Default
}

// makeAbsolute resolves directories against the working directory, except those that start with "~".
func makeAbsolute(directories []string) []string {
	var resolved []string
	for _, directory := range directories {
		absolute, err := filepath.Abs(directory)
		if err == nil && !strings.HasPrefix(directory, "~") {
			directory = absolute
		}
		resolved = append(resolved, directory)
	}
	return resolved
}
