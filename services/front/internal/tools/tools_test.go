package tools

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/durationpb"

	cloudshellv1 "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	execv1 "github.com/azshelter/azshelter/proto/azshelter/exec/v1"
)

var update = flag.Bool("update", false, "rewrite the snapshots")

func newDefaultCapabilities() Capabilities {
	defaultTimeout := durationpb.New(30 * time.Second)
	maxTimeout := durationpb.New(300 * time.Second)
	return Capabilities{
		Exec: &execv1.DescribeResponse{
			Commands:            []string{"git", "ls"},
			DefaultDirectory:    "/project",
			WritableDirectories: []string{"/project"},
			DefaultTimeout:      defaultTimeout,
			MaxTimeout:          maxTimeout,
			OutputLimitBytes:    128 << 10,
			Sandboxed:           true,
		},
		CloudShell: &cloudshellv1.DescribeResponse{DefaultTimeout: defaultTimeout, MaxTimeout: maxTimeout},
	}
}

func TestBuildDefinition_MatchesSnapshot(t *testing.T) {
	for _, tool := range All {
		var actual strings.Builder
		encoder := json.NewEncoder(&actual)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		err := encoder.Encode(tool.BuildDefinition(newDefaultCapabilities()))
		snapshotPath := "testdata/" + tool.name + ".json"
		if err == nil && *update {
			err = os.WriteFile(snapshotPath, []byte(actual.String()), 0o644)
		}
		expected, _ := os.ReadFile(snapshotPath)
		if diff := cmp.Diff(string(expected), actual.String()); err != nil || diff != "" {
			t.Errorf("%s differs from its snapshot; if that is intended, run make generate: %v\n%s", tool.name, err, diff)
		}
	}
}

func TestDescription_TruncatesALongWhitelist(t *testing.T) {
	capabilities := newDefaultCapabilities()
	for i := range 3000 {
		capabilities.Exec.Commands = append(capabilities.Exec.Commands, fmt.Sprint("program", i))
	}
	description := shellExecute.BuildDefinition(capabilities).Description
	if len(description) > maxDescriptionBytes || !strings.HasSuffix(description, " more") {
		t.Errorf("got %d bytes: %s", len(description), description)
	}
}

func TestAnnotations_DependOnTheSandbox(t *testing.T) {
	capabilities := newDefaultCapabilities()
	capabilities.Exec.WritableDirectories = nil
	if hints := shellExecute.BuildDefinition(capabilities).Annotations; *hints.DestructiveHint || *hints.OpenWorldHint {
		t.Errorf("read-only and sandboxed: %+v", hints)
	}
	capabilities.Exec.Sandboxed = false
	for _, capabilities := range []Capabilities{capabilities, {}} {
		if hints := shellExecute.BuildDefinition(capabilities).Annotations; !*hints.DestructiveHint || !*hints.OpenWorldHint {
			t.Errorf("unconfined or unknown: %+v", hints)
		}
	}
}

func TestListTools_OmitsCloudShellForAReadOnlyCaller(t *testing.T) {
	capabilities := newDefaultCapabilities()
	capabilities.CloudShell.SandboxedCli = true
	capabilities.CloudShell.ReadOnly = true
	var names []string
	for _, tool := range capabilities.ListTools() {
		names = append(names, tool.Name)
		if strings.Contains(tool.Description, "Cloud Shell") {
			t.Errorf("%s mentions Cloud Shell: %s", tool.Name, tool.Description)
		}
	}
	if diff := cmp.Diff([]string{"shell_execute", "azure_cli", "azure_job_output", "azure_job_cancel"}, names); diff != "" {
		t.Error(diff)
	}
	if hints := azureCLI.BuildDefinition(capabilities).Annotations; !hints.ReadOnlyHint || *hints.DestructiveHint {
		t.Errorf("azure_cli has %+v", hints)
	}
}

func TestAnnotations_HostsAreOpenWorldAndDestructive(t *testing.T) {
	capabilities := newDefaultCapabilities()
	capabilities.Exec.WritableDirectories = nil
	for expected, rule := range map[bool]*execv1.Rule{
		false: {Command: "git", Prefixes: []*execv1.Prefix{{Words: []string{"log"}}}},
		true:  {Command: "git", Hosts: []string{"example.com"}},
	} {
		capabilities.Exec.Rules = []*execv1.Rule{rule}
		hints := shellExecute.BuildDefinition(capabilities).Annotations
		if *hints.DestructiveHint != expected || *hints.OpenWorldHint != expected {
			t.Errorf("%v: destructive is %v and open world is %v, expected %v",
				rule, *hints.DestructiveHint, *hints.OpenWorldHint, expected)
		}
	}
}
