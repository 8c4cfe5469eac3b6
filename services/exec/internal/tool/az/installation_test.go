//go:build linux

package az

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/programs"
)

func createFiles(t *testing.T, files map[string]string) (root string) {
	root = paths.Resolve(t.TempDir())
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(content, "ROOT", root)), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func resolveInstallation(searchPath programs.SearchPath, writable paths.Set) (*installation, error) {
	resolved, err := New(Config{}).Resolve(searchPath, writable)
	az, _ := resolved.(*installation)
	return az, err
}

func TestResolve_FindsThePythonOfEachPackageFormat(t *testing.T) {
	t.Setenv("AZURE_EXTENSION_DIR", "")
	const script = "#!/usr/bin/env bash\n"
	const rpm = "usr/lib64/az/lib/python3.12/site-packages"
	for python, files := range map[string]map[string]string{
		"venv/bin/python":    {"usr/bin/az": "#!ROOT/venv/bin/python\r\n"},
		"usr/bin/python3":    {"usr/bin/az": "#!/usr/bin/env python3\n"},
		"opt/az/bin/python3": {"usr/bin/az": script},
		"usr/bin/python3.12": {"usr/bin/az": script, rpm + "/azure": ""},
	} {
		files[python] = ""
		root := createFiles(t, files)
		path := programs.SearchPath{root + "/usr/bin"}
		az, err := resolveInstallation(path, nil)
		if err != nil {
			t.Fatalf("%s: %v", python, err)
		}
		_, isRPM := files[rpm+"/azure"]
		hasRPMPackages := az.packageDirectory == root+"/"+rpm
		if az.pythonPath != root+"/"+python || !az.dependencies.Execute.Contains(az.pythonPath) || isRPM != hasRPMPackages {
			t.Errorf("%s: found %+v", python, az)
		}
		if _, err := resolveInstallation(path, paths.Set{filepath.Dir(az.pythonPath)}); err == nil {
			t.Errorf("%s is used though commands can replace it", python)
		}
	}
}

func TestResolve_NeverUsesWritableCode(t *testing.T) {
	t.Setenv("AZURE_EXTENSION_DIR", "")
	root := createFiles(t, map[string]string{
		"work/az": "#!ROOT/work/python3\n", "work/python3": "",
		"bin/az": "#!ROOT/bin/python3\n", "bin/python3": "",
		"other/az": "#!/bin/sh\n",
	})
	path := programs.SearchPath{root + "/work", root + "/bin"}
	writable := paths.Set{root + "/work"}
	if az, err := resolveInstallation(path, writable); err != nil || az.pythonPath != root+"/bin/python3" {
		t.Errorf("found %+v (%v)", az, err)
	}
	t.Setenv("AZURE_EXTENSION_DIR", root+"/work/extensions")
	for expected, path := range map[string]programs.SearchPath{
		"could rewrite": path,
		"not installed": path[:1],
		"was not found": {root + "/other"},
	} {
		if _, err := resolveInstallation(path, writable); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("expected %q, got %v", expected, err)
		}
	}
}
