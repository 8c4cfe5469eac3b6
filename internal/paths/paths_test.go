//go:build unix

package paths_test

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/azshelter/azshelter/internal/paths"
)

func TestSetContains_ComparesWholeComponents(t *testing.T) {
	for path, expected := range map[string]bool{"/a/b": true, "/a/b/c": true, "/a/bc": false, "/a": false, "pipe:[1]": false} {
		if (paths.Set{"/a/b"}).Contains(path) != expected {
			t.Errorf("%s: expected %v", path, expected)
		}
	}
	if !(paths.Set{"/"}).Contains("/a") {
		t.Error("the root does not contain /a")
	}
}

func TestRemoveNested_DropsDescendantsAndDuplicates(t *testing.T) {
	if actual := (paths.Set{"/a/b", "/a-b", "/a", "/a"}).RemoveNested(); !slices.Equal(actual, paths.Set{"/a", "/a-b"}) {
		t.Errorf("got %v", actual)
	}
}

func TestResolve_FollowsSymlinkBeforeDotDot(t *testing.T) {
	root := paths.Resolve(t.TempDir())
	if err := os.MkdirAll(root+"/real/deep", 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("real/deep", root+"/link"); err != nil {
		t.Fatal(err)
	}
	if actual := paths.Resolve(paths.JoinUncleaned(root, "link/../new/file")); actual != root+"/real/new/file" {
		t.Errorf("got %s", actual)
	}
}

func TestCanRedirect_ChecksEachSymlinkInResolution(t *testing.T) {
	root := paths.Resolve(t.TempDir())
	err := errors.Join(os.Mkdir(root+"/writable", 0o700),
		os.Symlink("writable/second", root+"/first"), os.Symlink(root+"/target", root+"/writable/second"))
	if err != nil {
		t.Fatal(err)
	}
	for name, expected := range map[string]bool{"/first/file": true, "/writable/new": true, "/target/file": false} {
		if (paths.Set{root + "/writable"}).CanRedirect(root+name) != expected {
			t.Errorf("%s: expected %v", name, expected)
		}
	}
}

func TestExpandHome_ReplacesOnlyLeadingTildeComponent(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for path, expected := range map[string]string{"~": "/home/me", "~/a": "/home/me/a", "~other": "~other", "a/~": "a/~", "": ""} {
		if actual := paths.ExpandHome(path); actual != expected {
			t.Errorf("ExpandHome(%q) is %q, expected %q", path, actual, expected)
		}
	}
}
