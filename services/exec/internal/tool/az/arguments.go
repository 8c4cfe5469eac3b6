package az

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/internal/textlimit"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/workspace"
)

// ValidatePaths implements [tool.Tool]. It rejects an @PATH or KEY=@PATH that az could not read, since az would send
// the argument itself to Azure instead of the file's content.
func (*Tool) ValidatePaths(args []string, files workspace.Files) error {
	for _, arg := range args {
		if _, value, isPair := strings.Cut(arg, "="); isPair {
			arg = value
		}
		path, isFile := strings.CutPrefix(arg, "@")
		if isFile && path != "" && path != "-" && isUnreadable(path, files) {
			// The message omits the cause, which would reveal whether a path outside the workspace exists.
			return errcode.PathNotAllowed.Rejectf(
				"%s is not a file that az may read, and az would send that text instead of its content. "+
					"Write the content to a file in the workspace, and pass that path.", textlimit.Excerpt(arg))
		}
	}
	return nil
}

// isUnreadable returns false for a path that does not exist in a readable directory. Such an argument is literal
// text, like @Microsoft.KeyVault(...) or a query's @.name.
func isUnreadable(path string, files workspace.Files) bool {
	// az would expand ~ to a home directory that is not the caller's.
	if strings.HasPrefix(path, "~") && strings.Contains(path, "/") {
		return true
	}
	// az can read a named pipe, but opening it here would unblock its writer too early.
	info, err := os.Stat(paths.JoinUncleaned(files.Directory, path))
	if err == nil && info.Mode().Type() == fs.ModeNamedPipe {
		return files.Check(path, false) != nil
	}
	file, err := files.Open(path, os.O_RDONLY, 0)
	if err == nil {
		file.Close()
		return false
	}
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENAMETOOLONG)
}
