package az

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/programs"
	"github.com/azshelter/azshelter/services/exec/internal/tool"
)

// installation implements [tool.Installation].
type installation struct {
	tool       *Tool
	pythonPath string
	// packageDirectory contains az's modules. It is empty if they are on Python's default sys.path.
	packageDirectory string
	// extensionDirectory is the service's AZURE_EXTENSION_DIR, which may be empty.
	extensionDirectory string
	dependencies       programs.Dependencies
}

// Resolve implements [tool.Tool]. It skips the entries of searchPath that commands can write.
func (t *Tool) Resolve(searchPath programs.SearchPath, writable paths.Set) (tool.Installation, error) {
	searchPath = slices.DeleteFunc(slices.Clone(searchPath), writable.CanRedirect)
	scriptPath, found := searchPath.Find("az", "/")
	if !found {
		return nil, errors.New("az is not installed in the exec service's PATH")
	}
	pythonPath, packageDirectory := findInterpreter(paths.Resolve(scriptPath), searchPath)
	if pythonPath == "" {
		return nil, fmt.Errorf("the Python interpreter of %s was not found; install az from a deb or rpm package, or with pip",
			scriptPath)
	}
	extensionDirectory := os.Getenv("AZURE_EXTENSION_DIR")
	python := programs.ResolveDependencies(pythonPath, searchPath, writable)
	for _, codePath := range []string{scriptPath, python.WritableDependency, packageDirectory, extensionDirectory} {
		if codePath != "" && (!filepath.IsAbs(codePath) || writable.CanRedirect(codePath)) {
			return nil, fmt.Errorf("commands could rewrite %s, which is part of az", codePath)
		}
	}
	dependencies := python.Dependencies
	for _, directory := range []string{packageDirectory, extensionDirectory} {
		if directory != "" {
			resolved := paths.Set{paths.Resolve(directory)}
			dependencies.Add(programs.Dependencies{Read: resolved, Libraries: resolved})
		}
	}
	return &installation{
		tool:               t,
		pythonPath:         pythonPath,
		packageDirectory:   packageDirectory,
		extensionDirectory: extensionDirectory,
		dependencies:       dependencies,
	}, nil
}

// Dependencies implements [tool.Installation].
func (i *installation) Dependencies() programs.Dependencies { return i.dependencies }

// findInterpreter returns the Python that the az script at scriptPath would start, or "". The script itself is never
// run, since some versions import modules from the working directory.
func findInterpreter(scriptPath string, searchPath programs.SearchPath) (pythonPath, packageDirectory string) {
	// Debian's package and pip name it in the shebang line.
	for _, field := range programs.ReadInterpreter(scriptPath) {
		if python, found := searchPath.Find(field, "/"); found && strings.HasPrefix(filepath.Base(field), "python") {
			return python, ""
		}
	}
	// Microsoft's deb bundles a Python, and its rpm uses the system's.
	prefix := filepath.Dir(filepath.Dir(scriptPath))
	if python, found := searchPath.Find(filepath.Join(prefix, "../opt/az/bin/python3"), "/"); found {
		return python, ""
	}
	versionDirectories, _ := filepath.Glob(filepath.Join(prefix, "lib64/az/lib/python3*"))
	for _, directory := range versionDirectories {
		if python, found := searchPath.Find(filepath.Base(directory), "/"); found {
			return python, filepath.Join(directory, "site-packages")
		}
	}
	return "", ""
}
