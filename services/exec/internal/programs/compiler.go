package programs

import (
	"os"
	"path/filepath"
	"regexp"

	"github.com/azshelter/azshelter/internal/paths"
)

const maxWrapperBytes = 1024

// execWrapperPattern matches a shell script whose only command is `exec /path/to/program ...`.
var execWrapperPattern = regexp.MustCompile(`\A#![^\n]*sh\n+exec (/[\w./+-]+) [^\n]*\n*\z`)

// findCompilerInstallation returns the files of the C compiler in searchPath. make, cgo, cargo and pip start it
// although it is not whitelisted, and it may be installed outside the system directories.
func findCompilerInstallation(searchPath SearchPath, writable paths.Set) (readable paths.Set) {
	compiler, isFound := searchPath.Find("cc", "/")
	if !isFound || writable.CanRedirect(compiler) {
		return nil
	}
	compiler = paths.Resolve(compiler)
	if target, isWrapper := readExecWrapper(compiler); isWrapper && !writable.CanRedirect(target) {
		compiler = paths.Resolve(target)
	}
	readable = findInstallation(compiler).Read
	if len(readable) == 0 {
		return nil
	}
	// GCC keeps its binutils and sysroot in a directory that is named after the target.
	targetDirectories, _ := filepath.Glob(filepath.Join(filepath.Dir(filepath.Dir(compiler)), "*-linux-*"))
	return append(readable, resolveExisting("/", targetDirectories...)...)
}

func readExecWrapper(path string) (target string, isWrapper bool) {
	info, err := os.Stat(path)
	if err != nil || info.Size() > maxWrapperBytes {
		return "", false
	}
	script, _ := os.ReadFile(path)
	match := execWrapperPattern.FindSubmatch(script)
	if match == nil {
		return "", false
	}
	return string(match[1]), true
}
