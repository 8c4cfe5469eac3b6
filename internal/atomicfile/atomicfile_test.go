package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func openRootWithFile(t *testing.T) *os.Root {
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { root.Close() })
	if err := root.WriteFile("file", []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	return root
}

func assertContents(t *testing.T, root *os.Root, expected map[string]string) {
	t.Helper()
	paths, _ := filepath.Glob(root.Name() + "/*")
	if len(paths) != len(expected) {
		t.Errorf("the directory has %q, expected %d entries", paths, len(expected))
	}
	for name, content := range expected {
		actual, err := root.ReadFile(name)
		if string(actual) != content {
			t.Errorf("%s has %q (%v), expected %q", name, actual, err, content)
		}
	}
}

func TestReplace_DoesNotFollowSymlink(t *testing.T) {
	root := openRootWithFile(t)
	err := errors.Join(root.Symlink("file", "link"), Replace(root, "link", File{Content: []byte("new"), Mode: 0o600}))
	if err != nil {
		t.Fatal(err)
	}
	assertContents(t, root, map[string]string{"file": "old", "link": "new"})
}

func TestCreate_KeepsExistingFile(t *testing.T) {
	root := openRootWithFile(t)
	err := Create(root, "file", File{Content: []byte("new"), Mode: 0o600, IsDurable: true})
	if !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v, expected %v", err, fs.ErrExist)
	}
	assertContents(t, root, map[string]string{"file": "old"})
}
