package programs

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/paths"
)

// This file lists, by program name, the dependencies that cannot be derived from a program's file.

// knownSubprocesses maps a program to those that it starts in normal use. None of them removes files: rm must be
// whitelisted explicitly.
var knownSubprocesses = map[string][]string{
	"awk": {"/bin/sh"}, "gawk": {"/bin/sh"}, "mawk": {"/bin/sh"},
	// These interpreters already run arbitrary code, and their system() fails silently without /bin/sh.
	"python": {"/bin/sh"}, "pypy": {"/bin/sh"}, "node": {"/bin/sh"}, "perl": {"/bin/sh"}, "ruby": {"/bin/sh"},
	// Some git subcommands, such as submodule, are shell scripts.
	"git":   {"/bin/sh", "basename", "cat", "dirname", "envsubst", "expr", "gettext", "grep", "sed", "tr", "uname", "wc"},
	"make":  {"/bin/sh", "echo"},
	"tar":   {"/bin/sh", "gzip", "bzip2", "xz", "zstd"},
	"xargs": {"echo"},
	"zcat":  {"gzip"}, "gunzip": {"gzip"}, "uncompress": {"gzip"},
	"zgrep": {"gzip", "grep", "sed", "expr"}, "zegrep": {"zgrep"}, "zfgrep": {"zgrep"},
	"zdiff": {"gzip", "cmp", "diff", "expr", "sed"}, "zcmp": {"zdiff"},
	"xzgrep": {"xz", "grep", "sed", "expr"}, "xzdiff": {"xz", "cmp", "diff", "expr", "sed"},
	"bzgrep": {"bzip2", "grep", "sed"}, "bzegrep": {"bzgrep", "egrep"}, "bzfgrep": {"bzgrep", "fgrep"},
	"bzdiff":   {"bzip2", "cmp", "diff", "sed"},
	"zstdgrep": {"zstdcat", "grep"},
	"egrep":    {"grep"}, "fgrep": {"grep"}, "rgrep": {"grep"},
	"diff3": {"diff"}, "sdiff": {"diff"},
}

// procfsReaders do not work without read access to /proc.
var procfsReaders = []string{"df", "findmnt", "lsblk", "pgrep", "pidof", "ps", "pstree", "top"}

// multiCallBinaries select their behaviour by argv[0], which the kernel does not check.
var multiCallBinaries = []string{"busybox", "toybox", "coreutils", "uutils"}

// listKnownSubprocesses looks up the base name of path with and without a version suffix, as in python3.12.
func listKnownSubprocesses(path string) []string {
	name := filepath.Base(path)
	return slices.Concat(knownSubprocesses[name], knownSubprocesses[strings.TrimRight(name, "0123456789.")])
}

// addKnownDependencies adds the dependencies of the program at path, whose symlinks resolve to resolvedPath.
func (r *dependencyResolver) addKnownDependencies(path, resolvedPath string) {
	for _, subprocess := range slices.Concat(listKnownSubprocesses(path), listKnownSubprocesses(resolvedPath)) {
		// A shell could start a restricted program again with any arguments.
		if subprocess != "/bin/sh" || !r.program.HasArgumentRules || r.program.IsBuild {
			r.addExecutableByName(subprocess)
		}
	}
	name := filepath.Base(path)
	prefix := filepath.Dir(filepath.Dir(resolvedPath))
	dependencies := &r.program.Dependencies
	switch {
	case slices.Contains(procfsReaders, name):
		r.program.ReadsProcesses = path == r.program.Path
	case name == "git" && !r.writable.Contains(resolvedPath):
		execPaths := resolveExisting(prefix, "lib/git-core", "libexec/git-core", "libexec/git")
		dependencies.Execute = append(dependencies.Execute, execPaths...)
	case hasEntry(prefix, "lib/jspawnhelper") && !r.writable.Contains(resolvedPath):
		r.addExecutable(filepath.Join(prefix, "lib", "jspawnhelper")) // Java starts every subprocess through it.
	case strings.HasPrefix(name, "python"):
		userBase := paths.ExpandHome("~/.local")
		if hasEntry(userBase, "lib") && r.addUserDirectory(filepath.Join(userBase, "lib"), "PYTHONUSERBASE="+userBase) {
			dependencies.Libraries = append(dependencies.Libraries, resolveExisting(userBase, "lib")...)
		}
	case name == "go":
		// Without hosts, a command has no network access, so the module cache is their only source of modules.
		goPath := cmp.Or(os.Getenv("GOPATH"), paths.ExpandHome("~/go"))
		firstEntry, _, _ := strings.Cut(goPath, string(filepath.ListSeparator))
		moduleCache := cmp.Or(os.Getenv("GOMODCACHE"), filepath.Join(firstEntry, "pkg", "mod"))
		r.addUserDirectory(moduleCache, "GOMODCACHE="+moduleCache)
	case hasEntry(filepath.Dir(path), "rustup") && (name == "cargo" || name == "rustc"):
		rustupHome := cmp.Or(os.Getenv("RUSTUP_HOME"), paths.ExpandHome("~/.rustup"))
		r.addUserDirectory(rustupHome, "RUSTUP_HOME="+rustupHome)
	}
}

// addUserDirectory makes directory readable and adds envEntry, a NAME=VALUE pair that points the program at it. It
// adds nothing if directory does not exist, or if commands could have redirected it outside the writable paths.
func (r *dependencyResolver) addUserDirectory(directory, envEntry string) (isAdded bool) {
	resolved := resolveExisting(directory, ".")
	if len(resolved) == 0 || r.writable.CanRedirect(directory) && !r.writable.Contains(resolved[0]) {
		return false
	}
	r.program.Dependencies.Add(Dependencies{Read: resolved, Env: []string{envEntry}})
	return true
}
