package denial

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/programs"
)

const (
	maxLineCount      = 16
	maxCandidateCount = 32
)

var (
	permissionErrorPattern = regexp.MustCompile(`(?im)^.*(permission denied|EACCES).*$`)
	quotedNamePattern      = regexp.MustCompile("['‘\"`]([^'’\"`]+)['’\"`]")
	verbPrefixPattern      = regexp.MustCompile(`^(cannot|can't) \w+ `)
	lineNumberPattern      = regexp.MustCompile(`^[0-9]+$`)
	fileOperationPattern   = regexp.MustCompile(`(?i)\b(open|creat|touch|remov|writ|mkdir|read|access|mov|unlink)`)
	writeOperationPattern  = regexp.MustCompile(`(?i)\b(creat|touch|remov|writ|mkdir|mov|unlink|chang|setting)`)
	// The programs in readOperationPattern never write to a file argument.
	readOperationPattern = regexp.MustCompile(
		`(?i)\b(read|open directory|scandir)|^(cat|head|tail|wc|ls|du|[ef]?grep|rg|diff|cmp|od|nl|tac|cut|jq|\w+sum): `)
	gitHookErrorPattern = regexp.MustCompile(`cannot (exec|run) \S*(hooks|\.husky)/`)
	noRepositoryPattern = regexp.MustCompile(`(?i)not a git repository|error opening '.*/\.git'`)

	procPaths           = paths.Set{"/proc"}
	standardStreamPaths = paths.Set{"/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"}
)

// inferFromStderr returns the Landlock denials that stderr reports and that c.Rules confirm.
func (c Context) inferFromStderr(stderr []byte) []process.Denial {
	denials := c.matchKnownErrors(stderr)
	for _, line := range permissionErrorPattern.FindAllString(string(stderr), maxLineCount) {
		for _, name := range extractCandidatePaths(line) {
			if denial, isDenied := c.classifyPath(name, line); isDenied {
				denials = append(denials, denial)
				break
			}
		}
	}
	return denials
}

// extractCandidatePaths returns the parts of line that may be a path, most likely first: quoted strings, then
// colon-separated fields after the program's name, then any field with a slash.
func extractCandidatePaths(line string) (names []string) {
	for _, match := range quotedNamePattern.FindAllStringSubmatch(line, maxCandidateCount) {
		names = append(names, match[1])
	}
	parts := strings.Split(strings.TrimSpace(line), ": ")
	for i := len(parts) - 2; i > 0; i-- {
		part := verbPrefixPattern.ReplaceAllString(parts[i], "")
		if !lineNumberPattern.MatchString(part) && (!strings.Contains(part, " ") || strings.HasPrefix(part, "/")) {
			names = append(names, part)
		}
	}
	for _, field := range strings.Fields(line)[1:] {
		if strings.Contains(field, "/") && field != "fork/exec" {
			names = append(names, strings.Trim(field, "'‘’\"`(),:"))
		}
	}
	return names[:min(len(names), maxCandidateCount)]
}

// classifyPath returns the operation on name that line reports, and whether c.Rules deny it.
func (c Context) classifyPath(name, line string) (_ process.Denial, isDenied bool) {
	path := filepath.Clean(paths.JoinUncleaned(c.Directory, name))
	if standardStreamPaths.Contains(path) {
		return process.Denial{}, false
	}
	// A path in /proc is not resolved, since its symlinks would lead to the service's own files.
	exists := true
	if !procPaths.Contains(path) {
		_, err := os.Lstat(path)
		exists = err == nil
		path = paths.Resolve(paths.JoinUncleaned(c.Directory, name))
	}
	message := strings.ReplaceAll(line, name, "")
	program, isProgram := c.Path.Find(name, c.Directory)
	isExecError := isProgram && !fileOperationPattern.MatchString(message)
	switch {
	case isExecError && c.IsTool:
		return process.Denial{Action: process.ExecFromTool, Target: name}, true
	case isExecError && (!exists || programs.IsPath(name)):
		action := process.ExecProgram
		if c.Rules.Write.CanRedirect(program) {
			action = process.ExecWritableFile
		} else if c.Rules.Denied.Contains(paths.Resolve(program)) {
			action = process.ExecRestrictedProgram
		}
		return process.Denial{Action: action, Target: name}, !c.Rules.CanRun(paths.Resolve(program))
	case !exists && gitHookErrorPattern.MatchString(line):
		// git reports a hook's path relative to the repository root, not to c.Directory.
		return process.Denial{Action: process.ExecWritableFile, Target: name}, !c.Rules.Build
	case writeOperationPattern.MatchString(message):
		// It is a write, even if message also matches a later case.
	case readOperationPattern.MatchString(message):
		return process.Denial{Action: process.Read, Target: path}, exists && !c.Rules.CanRead(path)
	case exists && !c.Rules.CanRead(path):
		return process.Denial{Action: process.Open, Target: path}, true
	}
	return process.Denial{Action: process.Write, Target: path}, !c.Rules.Write.Contains(path)
}

// matchKnownErrors returns the denials whose error messages contain no path.
func (c Context) matchKnownErrors(stderr []byte) (denials []process.Denial) {
	if bytes.Contains(stderr, []byte("uv_resident_set_memory")) && !c.Rules.CanRead("/proc") {
		denials = append(denials, process.Denial{Action: process.Read, Target: "/proc/self/stat"})
	}
	if !noRepositoryPattern.Match(stderr) {
		return denials
	}
	for directory := range programs.Ancestors(c.Directory) {
		_, err := os.Lstat(filepath.Join(directory, ".git"))
		if err == nil && !c.Rules.CanRead(directory) {
			return append(denials, process.Denial{Action: process.OpenRepository, Target: directory})
		}
	}
	return denials
}
