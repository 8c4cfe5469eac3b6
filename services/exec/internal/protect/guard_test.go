//go:build linux

package protect

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/internal/paths"
)

// newRepository returns a guard for a workspace, and the path of its .git/config, which has config.
func newRepository(t *testing.T, config string) (*Guard, string) {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	workspace := paths.Resolve(t.TempDir())
	path := filepath.Join(workspace, ".git", "config")
	if err := os.Mkdir(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(config), 0o644); err != nil {
		t.Fatal(err)
	}
	return New(nil, paths.Set{workspace}, paths.Set{workspace}), path
}

func TestInstall_AcceptsOnlyAllowlistedChanges(t *testing.T) {
	const (
		pager  = "[core]\npager = cat\n"
		editor = "[core]\neditor = vi\n"
		branch = "[branch \"a\"]\nmergeOptions = --ff-only\n"
		old    = pager + editor + branch
	)
	// The value is the key that the denial must name, or empty if the content is accepted.
	for content, deniedKey := range map[string]string{
		old + "[user]\nname = x\n":                            "",
		old + "[remote \"o\"]\nurl = git@example.com:r.git\n": "",
		old + "[remote \"o\"]\nurl = ssh://[::1]/r.git\n":     "",
		pager + editor: "",
		strings.Replace(old, `"a"`, `"renamed"`, 1):             "",
		old + "[CORE] fsMonitor = x\n":                          "core.fsmonitor",
		old + "[includeIf \"gitdir:/\"]\npath = x\n":            "includeif.gitdir:/.path",
		old + "[remote \"o\"]\nurl = ext::sh -c x\n":            "remote.o.url",
		old + "[remote \"o\"]\npushUrl = helper://x\n":          "remote.o.pushurl",
		old + "[branch \"b\"]\nremote = helper::x\n":            "branch.b.remote",
		old + "[branch \"b\"]\nmergeOptions = -s x\n":           "branch.b.mergeoptions",
		old + "[submodule \"s\"]\nupdate = !x\n":                "submodule.s.update",
		old + "[core]\nworktree = /\n":                          "core.worktree",
		editor + branch:                                         "core.pager",
		editor + pager + branch:                                 "core.editor",
		old + "[user\n":                                         "syntax error",
		old + "#" + strings.Repeat("x", MaxFileBytes) + "\n[a]": "over the limit",
	} {
		guard, path := newRepository(t, old)
		err := guard.Install(path, []byte(content), 0o644)
		expected := content
		if deniedKey != "" {
			expected = old
		}
		if IsDenied(err) != (deniedKey != "") || err != nil && !strings.Contains(err.Error(), deniedKey) {
			t.Errorf("%.200q: got %v, expected a denial of %q", content, err, deniedKey)
		}
		if actual, _ := os.ReadFile(path); string(actual) != expected {
			t.Errorf("%.200q: the file has %.200q", content, actual)
		}
	}
}

func TestCheck_FoldsCaseAsFileSystemsDo(t *testing.T) {
	guard, config := newRepository(t, "")
	workspace := filepath.Dir(filepath.Dir(config))
	for name, expected := range map[string]bool{
		".VSCode/tasks.json": true, ".vſcode": true, ".GIT/Hooks/pre-commit": true, ".git/conﬁg": true,
		".vscode2": false, "src/hooks/a": false, ".git/hooks/.pre-commit.sample.Ab12Cd": false,
	} {
		if err := guard.Check(WriteFile, filepath.Join(workspace, name)); IsDenied(err) != expected {
			t.Errorf("%s: got %v, expected a denial to be %t", name, err, expected)
		}
	}
}
