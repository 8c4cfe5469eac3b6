// Package programs resolves a whitelist of program names to the files that the sandbox must make executable and
// readable: each program, its interpreter, its known subprocesses and its installation.
package programs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/paths"
)

// Program is a whitelisted name, resolved to an installed file.
type Program struct {
	// Path is where the name was found. Symlinks in it are not resolved.
	Path string
	// IsBuild marks a build command, which may execute any file that it can read.
	IsBuild bool
	// Hosts lists the hosts that a stage which starts with this program may connect to.
	Hosts []string
	// HasArgumentRules marks a restricted program. Argument rules check only the request, so no other program may
	// start a restricted one.
	HasArgumentRules bool
	// AliasOf names the restricted program that is the same file as this one, if any.
	AliasOf string
	// WritableDependency is the first file that commands could replace among Path and the interpreters, loaders
	// and subprocesses that it starts. It is empty if there is none.
	WritableDependency string
	// ReadsProcesses marks a program such as ps, which does not work without read access to /proc.
	ReadsProcesses bool
	// MultiCall is the name of the multi-call binary, such as busybox, that Path resolves to, if any.
	MultiCall    string
	Dependencies Dependencies
	// restrictedFiles are the executables of a restricted program.
	restrictedFiles paths.Set
}

// Catalog is a Whitelist resolved against the file system at one point in time.
type Catalog struct {
	// Programs maps each allowed name that was found to its program.
	Programs map[string]*Program
	// Path and BuildPath are the PATH of ordinary commands and of build commands.
	Path, BuildPath    SearchPath
	systemDependencies Dependencies
}

// NewCatalog looks up every name of whitelist in path, or relative to directory if the name is a path. writable is
// the set of paths that commands can modify.
func NewCatalog(whitelist *Whitelist, path SearchPath, directory string, writable paths.Set) *Catalog {
	c := &Catalog{
		Programs:           map[string]*Program{},
		Path:               path.resolveShims(directory),
		BuildPath:          path,
		systemDependencies: SystemDependencies(),
	}
	for _, name := range slices.Concat(whitelist.Names, c.expandPatterns(whitelist)) {
		rule, _ := whitelist.FindRule(name)
		program := &Program{IsBuild: rule.Build, Hosts: rule.Hosts, HasArgumentRules: len(rule.Allow) > 0}
		searchPath := c.Path
		if program.IsBuild {
			searchPath = c.BuildPath
			program.Dependencies.Read = slices.Concat(
				searchPath.findVersionFiles(directory, writable), findCompilerInstallation(searchPath, writable))
		}
		programPath, isFound := searchPath.Find(name, directory)
		if isFound {
			program.Path = programPath
			resolver := dependencyResolver{program: program, searchPath: searchPath, writable: writable}
			resolver.addExecutable(programPath)
		}
		// A build command may name a file that an earlier stage will create.
		if isFound || program.IsBuild && IsPath(name) {
			c.Programs[name] = program
		}
	}
	c.isolateRestrictedPrograms(writable)
	return c
}

// expandPatterns returns the names and paths in c.Path that whitelist allows, or nil if it has no patterns. Landlock
// accepts a list of files, not a pattern.
func (c *Catalog) expandPatterns(whitelist *Whitelist) (names []string) {
	if len(whitelist.Patterns) == 0 {
		return nil
	}
	for _, directory := range c.Path {
		entries, _ := os.ReadDir(directory)
		for _, entry := range entries {
			name := entry.Name()
			names = append(names, name, strings.TrimSuffix(name, ".exe"), filepath.Join(directory, name))
		}
	}
	return sortUnique(slices.DeleteFunc(names, func(name string) bool {
		_, isAllowed := whitelist.FindRule(name)
		return !isAllowed
	}))
}

// ListDependencies returns what one stage must be granted. restricted is the stage's program if that has argument
// rules, and nil otherwise.
//
// A stage normally gets the dependencies of every unrestricted program, so that one may start another. A restricted
// program gets only its own unless isBuild is set, because the others could start it again with any arguments.
func (c *Catalog) ListDependencies(isBuild bool, restricted *Program) Dependencies {
	return c.mergeDependencies(func(program *Program) bool {
		// A program that commands could replace is granted only to build commands, which run arbitrary code anyway.
		isUsable := program.WritableDependency == "" || isBuild && program.IsBuild
		isShared := !program.HasArgumentRules && (restricted == nil || isBuild)
		return isUsable && (program == restricted || isShared)
	})
}

// AllDependencies returns the union of what any stage may be granted.
func (c *Catalog) AllDependencies() Dependencies {
	return c.mergeDependencies(func(program *Program) bool { return program.WritableDependency == "" || program.IsBuild })
}

// HasGit reports whether git is whitelisted, by name or by path.
func (c *Catalog) HasGit() bool {
	for _, program := range c.Programs {
		if strings.TrimSuffix(filepath.Base(program.Path), ".exe") == "git" {
			return true
		}
	}
	return false
}

func (c *Catalog) mergeDependencies(shouldInclude func(*Program) bool) Dependencies {
	var merged Dependencies
	merged.Add(c.systemDependencies)
	for _, program := range c.Programs {
		if shouldInclude(program) {
			merged.Add(program.Dependencies)
		}
	}
	return Dependencies{
		Execute:   merged.Execute.RemoveNested(),
		Read:      merged.Read.RemoveNested(),
		Libraries: merged.Libraries.RemoveNested(),
		Env:       sortUnique(merged.Env),
	}
}

func sortUnique(values []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
