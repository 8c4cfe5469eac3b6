//go:build unix

package programs

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/azshelter/azshelter/internal/paths"
)

func TestFindCompilerInstallation_FollowsOnlyTrustedWrapper(t *testing.T) {
	root := paths.Resolve(t.TempDir())
	for name, content := range map[string]string{
		"wrappers/cc":                  "#!/bin/sh\nexec " + root + "/gcc/bin/gcc --sysroot=/ \"$@\"\n",
		"gcc/bin/gcc":                  "",
		"gcc/x86_64-pc-linux-gnu/ld":   "",
		"gcc/credentials/registry.txt": "",
	} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	searchPath := SearchPath{root + "/wrappers"}
	readable := findCompilerInstallation(searchPath, nil)
	for name, expected := range map[string]bool{"gcc/bin/gcc": true, "gcc/x86_64-pc-linux-gnu/ld": true, "gcc/credentials": false} {
		if readable.Contains(filepath.Join(root, name)) != expected {
			t.Errorf("%s: expected readable to be %t, got %q", name, expected, readable)
		}
	}
	if readable := findCompilerInstallation(searchPath, paths.Set{root + "/wrappers"}); readable != nil {
		t.Errorf("a wrapper that commands can write granted %q", readable)
	}
}
