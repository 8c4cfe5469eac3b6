package callerstate

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/programs"
	"github.com/azshelter/azshelter/services/exec/internal/workspace"
)

// buildEnv returns a command's whole environment. The service's variables in inheritedNames override the others,
// except for PATH.
func buildEnv(searchPath programs.SearchPath, w *workspace.Workspace, dependencyEnv, inheritedNames []string) []string {
	env := append([]string{"PATH=" + searchPath.String(), "HOME=" + w.Home, "TMPDIR=" + w.Temp}, dependencyEnv...)
	alwaysInherited := []string{"LANG", "LANGUAGE", "TZ"}
	if runtime.GOOS == "windows" {
		env = append(env, "TEMP="+w.Temp, "TMP="+w.Temp)
		// Few Windows programs start without these.
		alwaysInherited = append(alwaysInherited, "SystemRoot", "SYSTEMROOT", "PATHEXT")
	}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		isConfigured := name != "PATH" && slices.Contains(inheritedNames, name)
		if isConfigured || slices.Contains(alwaysInherited, name) || strings.HasPrefix(name, "LC_") {
			env = withVariable(env, name, value)
		}
	}
	return env
}

// listInheritedEnvNames returns Config.InheritedEnvNames without the variables that name a directory which the
// sandbox denies. git, for example, exits with an error if HOME is unreadable.
func (m *Manager) listInheritedEnvNames(w *workspace.Workspace) []string {
	if !m.SandboxSupport().IsEnabled() {
		return m.config.InheritedEnvNames
	}
	readable := w.ReadablePaths()
	writable := w.WritablePaths()
	allowedRoots := map[string]paths.Set{
		"HOME": readable, "XDG_CONFIG_HOME": readable,
		"TMPDIR": writable, "XDG_CACHE_HOME": writable,
	}
	return slices.DeleteFunc(slices.Clone(m.config.InheritedEnvNames), func(name string) bool {
		roots, isDirectory := allowedRoots[name]
		value, isSet := os.LookupEnv(name)
		return isDirectory && isSet && (!filepath.IsAbs(value) || !roots.Contains(paths.Resolve(value)))
	})
}

func (m *Manager) logDroppedEnvNames(w *workspace.Workspace) {
	inherited := m.listInheritedEnvNames(w)
	for _, name := range m.config.InheritedEnvNames {
		if !slices.Contains(inherited, name) {
			m.config.Logger.Warn(name + " is not passed on, since the sandbox denies that directory; commands use a private one")
		}
	}
}

// withVariables is withVariable for each of variables.
func withVariables(env []string, variables map[string]string) []string {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = withVariable(env, name, variables[name])
	}
	return env
}

// withVariable returns a copy of env in which name is set to value.
func withVariable(env []string, name, value string) []string {
	others := slices.DeleteFunc(slices.Clone(env), func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
	return append(others, name+"="+value)
}
