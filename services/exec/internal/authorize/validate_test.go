package authorize_test

import (
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/azshelter/azshelter/internal/limits"
	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/services/exec/internal/authorize"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox"
	"github.com/azshelter/azshelter/services/exec/internal/tool"
	"github.com/azshelter/azshelter/services/exec/internal/tool/az"
	"github.com/azshelter/azshelter/services/exec/internal/workspace"
)

var (
	testProfile = &policy.Profile{
		Azure:     policy.AzureRead,
		Variables: []string{"MODE"},
		Limits:    policy.Limits{MemoryMiB: 1},
		Commands: []policy.Command{
			{Name: "cat", Line: 1},
			{Name: "sh", Line: 2},
			{Name: "git", Allow: [][]string{{"status"}}, Line: 3},
		},
	}
	sandboxed = authorize.SandboxSupport{LandlockABI: 1}
	azureCLI  = az.New(az.Config{})
)

func validate(t *testing.T, request authorize.Request, support authorize.SandboxSupport) (*authorize.Plan, error) {
	t.Helper()
	effectivePolicy, err := authorize.NewPolicy(testProfile, authorize.Limits{
		Call:      limits.CallLimits{DefaultTimeout: time.Second, MaxTimeout: time.Minute},
		Resources: sandbox.Limits{ProcessCount: 7, MemoryBytes: 1 << 30},
	})
	if err != nil {
		t.Fatal(err)
	}
	return authorize.Validate(&request, effectivePolicy, support)
}

func TestValidate_ReturnsTheErrorCode(t *testing.T) {
	cat := []string{"cat"}
	for name, test := range map[string]struct {
		request  authorize.Request
		expected errcode.Code
	}{
		"unlisted stage":      {authorize.Request{Args: []string{"cat", "|", "rm"}}, errcode.CommandNotAllowed},
		"syntax":              {authorize.Request{Args: []string{"cat", "&&"}}, errcode.InvalidRequest},
		"zero timeout":        {authorize.Request{Args: cat, Timeout: new(time.Duration)}, errcode.InvalidRequest},
		"unlisted variable":   {authorize.Request{Args: cat, Env: map[string]string{"A": ""}}, errcode.CommandNotAllowed},
		"zero byte":           {authorize.Request{Args: cat, Env: map[string]string{"MODE": "\x00"}}, errcode.InvalidRequest},
		"file count":          {authorize.Request{Args: cat, OutputFiles: make([]string, 1001)}, errcode.InvalidRequest},
		"tool without tunnel": {authorize.Request{Args: []string{"az"}, Tool: azureCLI}, errcode.InvalidRequest},
	} {
		_, err := validate(t, test.request, sandboxed)
		if errcode.GetCode(err) != test.expected {
			t.Errorf("%s: got %v, expected code %d", name, err, test.expected)
		}
	}
}

func TestValidate_WithoutSandbox(t *testing.T) {
	probeErr := errors.New("no Landlock")
	for support, expected := range map[authorize.SandboxSupport]errcode.Code{
		{ProbeErr: probeErr}: errcode.SandboxUnavailable,
		{ProbeErr: probeErr, IsOptional: true, IsAuthRequired: true}: errcode.SandboxUnavailable,
		{ProbeErr: probeErr, IsOptional: true}:                       errcode.CommandNotAllowed, // By the denylist.
	} {
		_, err := validate(t, authorize.Request{Args: []string{"sh"}}, support)
		if errcode.GetCode(err) != expected {
			t.Errorf("%+v: got %v, expected code %d", support, err, expected)
		}
	}
}

func TestValidate_ResolvesLimits(t *testing.T) {
	for expected, request := range map[time.Duration]authorize.Request{
		time.Second: {Args: []string{"cat"}},
		time.Minute: {Args: []string{"cat"}, Timeout: new(time.Hour)},
		time.Hour:   {Args: []string{"az"}, Timeout: new(time.Hour), Tool: azureCLI, Tunnel: func(net.Conn) {}},
	} {
		plan, err := validate(t, request, sandboxed)
		if err != nil {
			t.Fatal(err)
		}
		if plan.Timeout != expected || plan.Policy.Limits.Resources != (sandbox.Limits{ProcessCount: 7, MemoryBytes: 1 << 20}) {
			t.Errorf("got %v and %+v, expected %v and the profile's memory limit", plan.Timeout, plan.Policy.Limits, expected)
		}
	}
}

func TestValidatePaths_AcceptsInputThatWillExist(t *testing.T) {
	directory := paths.Resolve(t.TempDir())
	files := workspace.Files{Directory: directory, Readable: paths.Set{directory}, Writable: paths.Set{directory}}
	for command, expected := range map[string]errcode.Code{
		"cat < input":           errcode.Unknown,
		"cat > new ; cat < new": errcode.Unknown,
		"cat < missing":         errcode.InvalidRequest,
		"cat > ../outside":      errcode.PathNotAllowed,
	} {
		request := authorize.Request{Args: strings.Fields(command), InputFiles: []authorize.File{{Path: "input"}}}
		plan, err := validate(t, request, sandboxed)
		if err != nil {
			t.Fatal(err)
		}
		if err := plan.ValidatePaths(files); errcode.GetCode(err) != expected {
			t.Errorf("%s: got %v, expected code %d", command, err, expected)
		}
	}
	if entries, _ := os.ReadDir(directory); len(entries) > 0 {
		t.Errorf("validation created %v", entries)
	}
}

func TestExplain_AgreesWithValidate(t *testing.T) {
	for command, expected := range map[string]string{
		"cat a":      "allowed by line 1, with any arguments",
		"git status": "allowed by line 3, as it begins with [status]",
		"git push":   "denied by line 3, which allows only: git status",
		"rm":         "denied, since the profile's commands do not list rm",
		"az version": "denied by shell_execute, but azure_cli runs it under azure: read",
	} {
		args := strings.Fields(command)
		lines, isAllowed := authorize.Explain(testProfile, []tool.Tool{azureCLI}, args)
		_, err := validate(t, authorize.Request{Args: args}, sandboxed)
		if isAllowed != (err == nil) || !slices.Equal(lines, []string{command + ": " + expected}) {
			t.Errorf("%s: Explain returned %q and %t, and Validate %v", command, lines, isAllowed, err)
		}
	}
}
