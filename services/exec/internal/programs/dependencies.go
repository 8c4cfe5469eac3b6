package programs

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/paths"
)

var interpreterNamePattern = regexp.MustCompile(`^(env|(python|pypy|node|ruby|perl)[0-9.]*)$`)

// Dependencies is what the sandbox must grant for programs to work. No path contains a symlink.
type Dependencies struct {
	Execute, Read, Libraries paths.Set
	// Env has NAME=VALUE pairs that point programs at their files in the user's home directory.
	Env []string
}

// Add appends other to d.
func (d *Dependencies) Add(other Dependencies) {
	d.Execute = append(d.Execute, other.Execute...)
	d.Read = append(d.Read, other.Read...)
	d.Libraries = append(d.Libraries, other.Libraries...)
	d.Env = append(d.Env, other.Env...)
}

// dependencyResolver collects the transitive dependencies of one program in program.Dependencies.
type dependencyResolver struct {
	program                     *Program
	searchPath                  SearchPath
	writable                    paths.Set
	shouldSkipKnownDependencies bool
	visitedPaths                []string
}

// ResolveDependencies returns the program at path with its interpreter, loader and installation. Unlike NewCatalog,
// it adds no known subprocesses and no per-user directories such as the Go module cache.
func ResolveDependencies(path string, searchPath SearchPath, writable paths.Set) *Program {
	program := &Program{Path: path}
	resolver := dependencyResolver{
		program:                     program,
		searchPath:                  searchPath,
		writable:                    writable,
		shouldSkipKnownDependencies: true,
	}
	resolver.addExecutable(path)
	return program
}

// addExecutable adds the executable at path and everything that it needs to start.
func (r *dependencyResolver) addExecutable(path string) {
	if slices.Contains(r.visitedPaths, path) {
		return
	}
	r.visitedPaths = append(r.visitedPaths, path)
	resolvedPath := paths.Resolve(path)
	resolvedName := filepath.Base(resolvedPath)
	r.recordIfWritable(path)
	// A command may have pointed a writable symlink or #! line at resolvedPath in order to get read access to it.
	isUntrusted := r.program.WritableDependency != ""
	if isUntrusted && !r.writable.Contains(resolvedPath) && !interpreterNamePattern.MatchString(resolvedName) {
		return
	}
	dependencies := &r.program.Dependencies
	dependencies.Execute = append(dependencies.Execute, resolvedPath)
	for _, link := range paths.ListSymlinkChain(path) {
		if !r.writable.Contains(link) {
			dependencies.Add(findInstallation(link))
		}
	}
	if path == r.program.Path && slices.Contains(multiCallBinaries, resolvedName) {
		r.program.MultiCall = resolvedName
	}
	if !r.shouldSkipKnownDependencies {
		r.addKnownDependencies(path, resolvedPath)
	}
	if shebangArgs := ReadInterpreter(resolvedPath); len(shebangArgs) > 0 {
		r.addInterpreter(shebangArgs)
		return
	}
	if loader := readDynamicLoader(resolvedPath); loader != "" {
		r.recordIfWritable(loader)
		dependencies.Execute = append(dependencies.Execute, loader)
	}
}

// addInterpreter adds shebangArgs[0] and, if that is env, the program that env starts.
func (r *dependencyResolver) addInterpreter(shebangArgs []string) {
	isFound := r.addExecutableByName(shebangArgs[0])
	if !isFound || filepath.Base(shebangArgs[0]) != "env" {
		return
	}
	for _, arg := range shebangArgs[1:] {
		if !strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") {
			r.addExecutableByName(arg)
			return
		}
	}
}

func (r *dependencyResolver) addExecutableByName(name string) (isFound bool) {
	path, isFound := r.searchPath.Find(name, "/")
	if isFound {
		r.addExecutable(path)
	}
	return isFound
}

// recordIfWritable sets WritableDependency to path if that is still empty and commands could replace path.
func (r *dependencyResolver) recordIfWritable(path string) {
	if r.program.WritableDependency == "" && r.writable.CanRedirect(path) {
		r.program.WritableDependency = path
	}
}
