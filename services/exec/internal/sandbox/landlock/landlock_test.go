//go:build linux

package landlock

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/internal/paths"
)

const testTimeout = time.Minute

// The main thread cannot exit, so runRestricted must never be scheduled on it.
func init() { runtime.LockOSThread() }

func assertErrorIs(t *testing.T, operation string, err, expected error) {
	t.Helper()
	if !errors.Is(err, expected) {
		t.Errorf("%s: err = %v, expected %v", operation, err, expected)
	}
}

// newFixture returns an empty ruleset, and a new directory that contains an empty file for each of names.
func newFixture(t *testing.T, names ...string) (ruleset *Ruleset, root string) {
	root = paths.Resolve(t.TempDir())
	for _, name := range names {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	abi, err := DetectABI()
	if err != nil {
		t.Fatal(err)
	}
	ruleset, err = NewRuleset(abi)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(ruleset.Close)
	return ruleset, root
}

// runRestricted calls task on a thread that ruleset restricts, and that exits afterwards.
func runRestricted(t *testing.T, ruleset *Ruleset, task func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if err := errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), ruleset.RestrictThread()); err != nil {
			t.Error(err)
			return
		}
		task()
	}()
	select {
	case <-done:
	case <-time.After(testTimeout):
		t.Fatal("timed out waiting for the restricted thread")
	}
}

func tryRead(path string) error {
	_, err := os.ReadFile(path)
	return err
}

func TestBuildRulesetAttr_UsesOnlyFeaturesOfABI(t *testing.T) {
	for abi, expected := range map[int]unix.LandlockRulesetAttr{
		1: {Handled_access_fs: 0x1fff},
		2: {Handled_access_fs: 0x3fff},
		3: {Handled_access_fs: 0x7fff},
		4: {Handled_access_fs: 0x7fff, Handled_access_net: 3},
		5: {Handled_access_fs: 0x7fff, Handled_access_net: 3},
		6: {Handled_access_fs: 0x7fff, Handled_access_net: 3, Scoped: 3},
	} {
		if attr := buildRulesetAttr(abi); attr != expected {
			t.Errorf("ABI %d: got %+v, expected %+v", abi, attr, expected)
		}
	}
}

func TestRestrictThread_AllowsOnlyGrantedAccess(t *testing.T) {
	ruleset, root := newFixture(t, "readable/file", "writable/file", "granted", "other")
	assertErrorIs(t, "Allow", errors.Join(
		ruleset.Allow(root+"/readable", Read),
		ruleset.Allow(root+"/writable", Read|Write),
		ruleset.Allow(root+"/granted", Read|Write),
	), nil)
	runRestricted(t, ruleset, func() {
		assertErrorIs(t, "read with Read", tryRead(root+"/readable/file"), nil)
		assertErrorIs(t, "write with Read", os.WriteFile(root+"/readable/file", nil, 0o600), unix.EACCES)
		assertErrorIs(t, "create with Write", os.WriteFile(root+"/writable/new", nil, 0o600), nil)
		assertErrorIs(t, "write with a rule for the file", os.WriteFile(root+"/granted", nil, 0o600), nil)
		assertErrorIs(t, "read without a rule", tryRead(root+"/other"), unix.EACCES)
	})
	assertErrorIs(t, "read on another thread", tryRead(root+"/other"), nil)
}

func TestAllow_IgnoresSymlinksAndMissingPaths(t *testing.T) {
	ruleset, root := newFixture(t, "target/file")
	assertErrorIs(t, "Symlink", os.Symlink("target", root+"/link"), nil)
	for _, name := range []string{"link", "link/file", "missing", "target/file/child"} {
		assertErrorIs(t, "Allow "+name, ruleset.Allow(filepath.Join(root, name), Read), nil)
	}
	runRestricted(t, ruleset, func() {
		assertErrorIs(t, "read the symlink's target", tryRead(root+"/target/file"), unix.EACCES)
	})
}

func TestAllowExcept_DeniesOnlyExcludedPaths(t *testing.T) {
	ruleset, root := newFixture(t, "bin/excluded", "bin/sibling", "lib/file")
	assertErrorIs(t, "AllowExcept", ruleset.AllowExcept(root, Read, paths.Set{root + "/bin/excluded"}), nil)
	runRestricted(t, ruleset, func() {
		assertErrorIs(t, "read the excluded file", tryRead(root+"/bin/excluded"), unix.EACCES)
		assertErrorIs(t, "read its sibling", tryRead(root+"/bin/sibling"), nil)
		assertErrorIs(t, "read another directory", tryRead(root+"/lib/file"), nil)
		_, err := os.ReadDir(root + "/bin")
		assertErrorIs(t, "list its parent", err, nil)
	})
}
