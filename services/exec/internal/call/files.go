package call

import (
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/authorize"
	"github.com/azshelter/azshelter/services/exec/internal/callerstate"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/protect"
	"github.com/azshelter/azshelter/services/exec/internal/workspace"
)

// maxOutputFileBytes applies to all output files together.
const maxOutputFileBytes = 16 << 20

// buildFiles returns the paths that the service may open for the call: those that its sandboxes grant.
func (c *Call) buildFiles(cache *callerstate.SandboxCache) workspace.Files {
	directory := c.command.Directory
	files := workspace.Files{
		Directory: directory,
		Readable:  cache.Workspace.ReadablePaths(),
		Writable:  cache.Workspace.WritablePaths(),
		Guard:     cache.Guard,
	}
	for _, profile := range c.profiles {
		files.Readable = append(files.Readable, profile.Rules.Read...)
		files.Denied = append(files.Denied, profile.Rules.Denied...)
	}
	if c.support.IsEnabled() {
		return files
	}
	// Without a sandbox, allow only the working directory, as mcp-shell-server does.
	isWritable := files.Writable.Contains(directory)
	files.Readable = paths.Set{directory}
	files.Writable = nil
	if isWritable {
		files.Writable = paths.Set{directory}
	}
	return files
}

func (c *Call) writeInputFiles() error {
	for _, file := range c.plan.Request.InputFiles {
		mode := fs.FileMode(0o666)
		if file.IsExecutable {
			mode = 0o755
		}
		err := c.files.Write(file.Path, file.Content, mode)
		if err == nil {
			continue
		}
		code := errcode.InvalidRequest
		if protect.IsDenied(err) {
			code = errcode.PathNotAllowed
		}
		return code.Rejectf("Could not write an input file: %v.", err)
	}
	return nil
}

// readOutputFiles adds each requested file to result, or a note if it cannot be read.
func (c *Call) readOutputFiles(result *Result) {
	remainingBytes := maxOutputFileBytes
	for _, path := range c.plan.Request.OutputFiles {
		file, err := c.readOutputFile(path, remainingBytes)
		if err != nil {
			result.Notes = append(result.Notes, fmt.Sprintf("An output file was not returned: %v.", err))
			continue
		}
		remainingBytes -= len(file.Content)
		result.OutputFiles = append(result.OutputFiles, file)
	}
}

func (c *Call) readOutputFile(path string, maxBytes int) (authorize.File, error) {
	file, err := c.files.Open(path, os.O_RDONLY, 0)
	if err != nil {
		return authorize.File{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return authorize.File{}, err
	}
	if info.Size() > int64(maxBytes) {
		return authorize.File{}, fmt.Errorf("%s would take the files over the limit of %d bytes", path, maxOutputFileBytes)
	}
	content, err := io.ReadAll(io.LimitReader(file, info.Size()))
	return authorize.File{Path: path, Content: content, IsExecutable: info.Mode()&0o100 != 0}, err
}
