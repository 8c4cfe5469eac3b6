//go:build linux

package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
)

func TestResolveDirectory_RevealsNothingOutsideAStoreWorkspace(t *testing.T) {
	store, err := OpenStore([]string{t.TempDir()})
	requireNoError(t, err)
	workspace, err := store.OpenWorkspace(testCaller)
	requireNoError(t, err)
	for directory, expected := range map[string]errcode.Code{
		"missing":          errcode.InvalidRequest,
		"../../missing":    errcode.PathNotAllowed,
		"../../" + keyFile: errcode.PathNotAllowed,
		"../../..":         errcode.PathNotAllowed,
	} {
		_, err := workspace.ResolveDirectory(directory)
		if errcode.GetCode(err) != expected {
			t.Errorf("%s: got %v, expected code %d", directory, err, expected)
		}
	}
}

func TestFiles_WriteDoesNotFollowASymlinkOutside(t *testing.T) {
	directory := paths.Resolve(t.TempDir())
	requireNoError(t, os.Symlink(t.TempDir(), filepath.Join(directory, "symlink")))
	files := Files{Directory: directory, Writable: paths.Set{directory}}
	requireNoError(t, files.Write("new/file", nil, 0o600))
	if err := files.Write("symlink/file", nil, 0o600); !errors.Is(err, errOutside) {
		t.Errorf("got %v, expected %v", err, errOutside)
	}
}

func TestPredictWritablePaths_IncludesHomeAndLinkedRepository(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	worktree := paths.Resolve(t.TempDir())
	repository := paths.Resolve(t.TempDir())
	gitDirectory := filepath.Join(repository, "worktrees", "a")
	requireNoError(t, os.MkdirAll(gitDirectory, 0o700))
	requireNoError(t, os.WriteFile(gitDirectory+"/gitdir", []byte(worktree+"/.git"), 0o600))
	requireNoError(t, os.WriteFile(worktree+"/.git", []byte("gitdir: "+gitDirectory), 0o600))

	predicted := PredictWritablePaths([]string{worktree})
	workspace, err := Open([]string{worktree}, nil)
	requireNoError(t, err)
	defer func() { requireNoError(t, workspace.Remove()) }()
	requireNoError(t, workspace.PrepareForGit())
	for _, path := range []string{worktree, repository, workspace.Home} {
		if !workspace.WritablePaths().Contains(path) || !predicted.Contains(path) {
			t.Errorf("%s is missing from %q or from %q", path, workspace.WritablePaths(), predicted)
		}
	}
}
