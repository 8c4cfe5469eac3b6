//go:build linux

package callerstate_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/services/exec/internal/callerstate"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
	"github.com/azshelter/azshelter/services/exec/internal/tool"
	"github.com/azshelter/azshelter/services/exec/internal/tool/az"
)

func newManager(t *testing.T, config callerstate.Config, localProfile *policy.Profile) *callerstate.Manager {
	t.Helper()
	t.Setenv("PATH", os.Getenv("PATH")) // Restores it after the test.
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	config.Logger = slog.New(slog.DiscardHandler)
	config.SandboxOptional = true
	manager, err := callerstate.NewManager(config, localProfile)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(manager.Close)
	return manager
}

func loadSandboxCache(
	manager *callerstate.Manager, caller *auth.Caller, profile *policy.Profile,
) (cache *callerstate.SandboxCache, err error) {
	effectivePolicy, err := manager.ResolvePolicy(caller, profile)
	if err != nil {
		return nil, err
	}
	err = manager.WithState(caller, func(state *callerstate.State) (err error) {
		cache, err = state.LoadSandboxCache(effectivePolicy)
		return err
	})
	return cache, err
}

func TestNewManager_RemovesWritableDirectoriesFromPath(t *testing.T) {
	for name, profile := range map[string]*policy.Profile{
		"whitelist": {Commands: []policy.Command{{Name: "cat"}}},
		"only az":   {Azure: policy.AzureRead},
	} {
		t.Run(name, func(t *testing.T) {
			directory := t.TempDir()
			t.Setenv("PATH", directory+"/bin:/usr/bin")
			newManager(t, callerstate.Config{Workspace: []string{directory}, Tools: []tool.Tool{az.New(az.Config{})}}, profile)
			if path := os.Getenv("PATH"); path != "/usr/bin" {
				t.Errorf("PATH is %s, expected /usr/bin", path)
			}
		})
	}
}

func TestLoadSandboxCache_RejectsAPathEntryThatBecameWritable(t *testing.T) {
	directory := t.TempDir()
	symlink := filepath.Join(t.TempDir(), "bin")
	t.Setenv("PATH", symlink)
	manager := newManager(t, callerstate.Config{Workspace: []string{directory}, Source: setting.Profile}, &policy.Profile{})
	if err := os.Symlink(directory, symlink); err != nil {
		t.Fatal(err)
	}
	_, err := loadSandboxCache(manager, auth.Local, &policy.Profile{})
	if errcode.GetCode(err) != errcode.SandboxUnavailable || os.Getenv("PATH") != symlink {
		t.Errorf("got %v with PATH=%s, expected SandboxUnavailable and an unchanged PATH", err, os.Getenv("PATH"))
	}
}

func TestLoadSandboxCache_IsRebuiltOnlyWhenTheProfileChanges(t *testing.T) {
	manager := newManager(t, callerstate.Config{IsAuthRequired: true, Source: setting.Profile}, nil)
	caller := &auth.Caller{ID: "key:a", Name: "key:a"}
	original := &policy.Profile{}
	var caches []*callerstate.SandboxCache
	for _, profile := range []*policy.Profile{original, original, {ReadPaths: []string{"/proc", "/usr"}}} {
		cache, err := loadSandboxCache(manager, caller, profile)
		if err != nil {
			t.Fatal(err)
		}
		caches = append(caches, cache)
	}
	if caches[0] != caches[1] || caches[1] == caches[2] {
		t.Errorf("got the caches %p, %p and %p, expected only the last to differ", caches[0], caches[1], caches[2])
	}
	if readable := caches[2].Workspace.Readable; !slices.Equal(readable, paths.Set{"/usr"}) {
		t.Errorf("got the read paths %q, expected only /usr", readable)
	}
}

func TestReserve_LimitsOneCallerToHalfOfAToolsCalls(t *testing.T) {
	azureCLI := az.New(az.Config{MaxCalls: 2})
	manager := newManager(t, callerstate.Config{IsAuthRequired: true, MaxCalls: 8, Tools: []tool.Tool{azureCLI}}, nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // Reserve fails at once instead of waiting.
	reserve := func(callerID string, expected errcode.Code) callerstate.Reservation {
		t.Helper()
		reservation, err := manager.Reserve(ctx, &auth.Caller{ID: callerID}, azureCLI)
		if errcode.GetCode(err) != expected {
			t.Errorf("caller %s: got %v, expected code %d", callerID, err, expected)
		}
		return reservation
	}
	first := reserve("a", errcode.Unknown)
	reserve("a", errcode.Busy)
	reserve("b", errcode.Unknown)
	reserve("c", errcode.Busy)
	first.Release()
	reserve("c", errcode.Unknown)
}
