package az

import (
	"cmp"
	_ "embed"
	"slices"
)

// nonexistentDirectory is a path that, by convention, never exists.
const nonexistentDirectory = "/nonexistent"

//go:embed launch.py
var launchScript string

// BuildCommand implements [tool.Installation].
func (i *installation) BuildCommand(args []string) []string {
	const code = `import runpy; runpy.run_module("azure.cli", run_name="__main__", alter_sys=True)`
	return slices.Concat(i.buildPythonCommand(code), args)
}

// buildPythonCommand returns a command that runs code with az's modules on sys.path. With -I, Python ignores the
// working directory, the user's site-packages and the PYTHON* environment variables.
func (i *installation) buildPythonCommand(code string) []string {
	return []string{i.pythonPath, "-I", "-B", "-X", "utf8", "-c", launchScript + code, i.packageDirectory}
}

// BuildEnv implements [tool.Installation]. These variables override az's configuration files, which "az config set"
// can change.
func (i *installation) BuildEnv(configDirectory string) map[string]string {
	return map[string]string{
		"PATH":             nonexistentDirectory,
		"AZURE_CONFIG_DIR": configDirectory,

		"AZURE_EXTENSION_DIR":                 cmp.Or(i.extensionDirectory, nonexistentDirectory),
		"AZURE_EXTENSION_SYS_DIR":             "",
		"AZURE_EXTENSION_DEV_SOURCES":         "",
		"AZURE_EXTENSION_USE_DYNAMIC_INSTALL": "no",
		// This cache is a pickle, so az would execute a file that was downloaded over it.
		"AZURE_CORE_USE_MSAL_HTTP_CACHE": "false",

		"AZURE_CORE_COLLECT_TELEMETRY":  "false",
		"AZURE_CORE_SURVEY_MESSAGE":     "false",
		"AZURE_AUTO-UPGRADE_ENABLE":     "false",
		"AZURE_LOGGING_ENABLE_LOG_FILE": "false",
	}
}
