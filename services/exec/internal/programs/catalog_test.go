//go:build unix

package programs_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/services/exec/internal/programs"
)

// createHome writes files to a new HOME, and prepends its subdirectories pathEntries to PATH. The content
// "-> target" creates a symlink.
func createHome(t *testing.T, files map[string]string, pathEntries ...string) (home string) {
	home = paths.Resolve(t.TempDir())
	for name, content := range files {
		if err := createFile(filepath.Join(home, name), content); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("HOME", home)
	t.Setenv("PYENV_VERSION", "")
	t.Setenv("PATH", home+"/"+strings.Join(pathEntries, ":"+home+"/")+":/usr/bin:/bin")
	return home
}

func createFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if target, isSymlink := strings.CutPrefix(content, "-> "); isSymlink {
		return os.Symlink(target, path)
	}
	return os.WriteFile(path, []byte(content), 0o755)
}

// newCatalog whitelists names, with home/project as the only writable directory.
func newCatalog(t *testing.T, home string, names, buildNames []string) *programs.Catalog {
	var commands []policy.Command
	for _, name := range names {
		commands = append(commands, policy.Command{Name: name, Build: slices.Contains(buildNames, name)})
	}
	whitelist, err := programs.NewWhitelist(commands, nil)
	if err != nil {
		t.Fatal(err)
	}
	return programs.NewCatalog(whitelist, programs.ServiceSearchPath(), home+"/project", paths.Set{home + "/project"})
}

func TestListDependencies_IncludesInstallationWithoutSecrets(t *testing.T) {
	home := createHome(t, map[string]string{
		".nvm/v22/bin/node":                        "",
		".nvm/v22/bin/npm":                         "-> ../lib/node_modules/npm/bin/cli.js",
		".nvm/v22/lib/node_modules/npm/bin/cli.js": "#!/usr/bin/env -S node --flag\n",
		".nvm/v22/etc/npmrc":                       "",
		".cargo/bin/rg":                            "",
		".cargo/credentials.toml":                  "",
		".local/bin/tool":                          "",
		".local/lib/tool.py":                       "",
		".local/share/keyrings/login":              "",
		"bin/script":                               "",
		"lib/private":                              "",
		"company/shims/deploy":                     "",
		"company/key":                              "",
	}, ".nvm/v22/bin", ".cargo/bin", ".local/bin", "bin", "company/shims")
	dependencies := newCatalog(t, home, []string{"npm", "rg", "tool", "script", "deploy"}, nil).ListDependencies(false, nil)
	for file, expected := range map[string]bool{
		".nvm/v22/lib/node_modules/npm/package.json": true,
		".local/lib/tool.py":                         true,
		".nvm/v22/etc/npmrc":                         false,
		".cargo/credentials.toml":                    false,
		".local/share/keyrings/login":                false,
		"lib/private":                                false,
		"company/key":                                false,
	} {
		if dependencies.Read.Contains(filepath.Join(home, file)) != expected {
			t.Errorf("%s: expected readable = %v", file, expected)
		}
	}
	if !dependencies.Execute.Contains(home + "/.nvm/v22/bin/node") {
		t.Errorf("Execute = %v, expected it to contain the interpreter", dependencies.Execute)
	}
}

func TestListDependencies_IncludesJspawnhelperForJava(t *testing.T) {
	home := createHome(t, map[string]string{"bin/java": "-> ../jdk/bin/java", "jdk/bin/java": "", "jdk/lib/jspawnhelper": ""}, "bin")
	executables := newCatalog(t, home, []string{"java"}, nil).ListDependencies(false, nil).Execute
	if !executables.Contains(home + "/jdk/lib/jspawnhelper") {
		t.Errorf("Execute = %v, expected it to contain jspawnhelper", executables)
	}
}

func TestNewCatalog_UsesShimsOnlyForBuildCommands(t *testing.T) {
	home := createHome(t, map[string]string{
		".pyenv/shims/python3":                "#!/usr/bin/env bash\n",
		".pyenv/version":                      "3.9.1\n",
		".pyenv/versions/3.9.1/bin/python3":   "",
		".pyenv/versions/3.12.9/bin/python3":  "",
		".pyenv/versions/3.12.10/bin/python3": "",
		"project/.python-version":             "3.12\r\n",
	}, ".pyenv/shims")
	names := []string{"python3"}
	if path := newCatalog(t, home, names, nil).Programs["python3"].Path; path != home+"/.pyenv/versions/3.12.10/bin/python3" {
		t.Errorf("ordinary command: Path = %s, expected version 3.12.10", path)
	}
	catalog := newCatalog(t, home, names, names)
	program := catalog.Programs["python3"]
	if program.Path != home+"/.pyenv/shims/python3" || !catalog.ListDependencies(true, nil).Read.Contains(home+"/.pyenv/libexec") {
		t.Errorf("build command: got %+v, expected the shim with read access to .pyenv", program)
	}
}

func TestNewCatalog_FindsVersionFileInAncestor(t *testing.T) {
	home := createHome(t, map[string]string{
		".pyenv/shims/python3":               "",
		".pyenv/version":                     "3.9.1\n",
		".pyenv/versions/3.12.9/bin/python3": "",
		".python-version":                    "3.12\n",
		"project/file":                       "",
	}, ".pyenv/shims")
	names := []string{"python3"}
	if path := newCatalog(t, home, names, nil).Programs["python3"].Path; path != home+"/.pyenv/versions/3.12.9/bin/python3" {
		t.Errorf("ordinary command: Path = %s, expected version 3.12.9", path)
	}
	if !newCatalog(t, home, names, names).ListDependencies(true, nil).Read.Contains(home + "/.python-version") {
		t.Error("the shim cannot read the version file")
	}
}

func TestNewCatalog_DoesNotDiscloseTargetOfSymlinkedVersionFile(t *testing.T) {
	home := createHome(t, map[string]string{
		".pyenv/shims/python3":    "",
		"secret":                  "MARK",
		"project/.python-version": "-> ../secret",
	}, ".pyenv/shims")
	names := []string{"python3"}
	catalog := newCatalog(t, home, names, names)
	readable := catalog.ListDependencies(true, nil).Read
	if strings.Contains(catalog.Path.String(), "MARK") || readable.Contains(home+"/secret") {
		t.Errorf("the secret is disclosed: PATH = %s, Read = %v", catalog.Path, readable)
	}
}

func TestNewCatalog_DetectsWritableDependencies(t *testing.T) {
	home := createHome(t, map[string]string{
		"project/target":           "",
		"bin/writable-target":      "-> ../project/target",
		"project/link":             "-> /bin/sh",
		"bin/writable-link":        "-> ../project/link",
		"project/linked":           "-> ../safe",
		"safe/writable-path-entry": "",
		"bin/applet":               "-> busybox",
		"bin/busybox":              "",
	}, "bin", "project/linked")
	writableNames := []string{"writable-target", "writable-link", "writable-path-entry"}
	catalog := newCatalog(t, home, append(writableNames, "applet"), nil)
	executables := catalog.ListDependencies(false, nil).Execute
	for _, name := range writableNames {
		program := catalog.Programs[name]
		if program.WritableDependency == "" || executables.Contains(paths.Resolve(program.Path)) {
			t.Errorf("%s is trusted: %+v", name, program)
		}
	}
	applet := catalog.Programs["applet"]
	if applet.WritableDependency != "" || applet.MultiCall != "busybox" {
		t.Errorf("got %+v, expected MultiCall = busybox and no WritableDependency", applet)
	}
}
