package authorize

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/textlimit"
	"github.com/azshelter/azshelter/services/exec/internal/cmdline"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/protect"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
	"github.com/azshelter/azshelter/services/exec/internal/workspace"
)

// ValidatePaths checks the plan's redirections, file arguments, output files and input files against the paths that
// files grants. It writes nothing.
func (p *Plan) ValidatePaths(files workspace.Files) error {
	if err := p.validateRedirections(files); err != nil {
		return err
	}
	if err := p.checkRedirectedInputExists(files); err != nil {
		return err
	}
	request := p.Request
	if request.Tool != nil {
		if err := request.Tool.ValidatePaths(request.Args, files); err != nil {
			return err
		}
	}
	for _, path := range request.OutputFiles {
		if err := files.Check(path, false); err != nil {
			return errcode.PathNotAllowed.Rejectf("Output file %s: %v.", textlimit.Excerpt(path), err)
		}
	}
	for _, file := range request.InputFiles {
		if err := validateInputFile(file.Path, files); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) validateRedirections(files workspace.Files) error {
	for stage := range p.CommandList.Stages() {
		for _, redirection := range stage.Redirections {
			err := files.Check(redirection.Path, redirection.Operator != cmdline.Input)
			if protect.IsDenied(err) {
				return errcode.PathNotAllowed.Rejectf("Redirection target %v.", err)
			}
			if err != nil {
				return newRedirectionError(redirection)
			}
		}
	}
	return nil
}

func newRedirectionError(redirection cmdline.Redirection) error {
	problem := "escapes the working directory or is read-only"
	if filepath.IsAbs(redirection.Path) {
		problem = "must be relative to the working directory, or inside the workspace"
	} else if slices.Contains(strings.Split(filepath.ToSlash(redirection.Path), "/"), "..") {
		problem = "cannot contain parent traversal that leaves the workspace"
	}
	var settingName any = setting.Workspace
	if redirection.Operator == cmdline.Input {
		settingName = setting.ReadPaths
	}
	return errcode.PathNotAllowed.Rejectf("Redirection target %s: %s. The operator can add its directory to %s.",
		problem, textlimit.Excerpt(redirection.Path), settingName)
}

// checkRedirectedInputExists checks only the first pipeline, which may create the input of later ones.
func (p *Plan) checkRedirectedInputExists(files workspace.Files) error {
	for stage := range p.CommandList[:1].Stages() {
		for _, redirection := range stage.Redirections {
			if redirection.Operator != cmdline.Input || p.hasInputFile(redirection.Path) {
				continue
			}
			file, err := files.Open(redirection.Path, os.O_RDONLY, 0)
			if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
				return errcode.InvalidRequest.Rejectf("Failed to open input file: %s: %v.",
					textlimit.Excerpt(redirection.Path), pathErr.Err)
			}
			file.Close()
		}
	}
	return nil
}

func (p *Plan) hasInputFile(path string) bool {
	return slices.ContainsFunc(p.Request.InputFiles, func(file File) bool {
		return filepath.Clean(file.Path) == filepath.Clean(path)
	})
}

func validateInputFile(path string, files workspace.Files) error {
	err := files.Check(path, true)
	switch {
	case err == nil:
		return nil
	case protect.NeedsValidation(err):
		return nil // The guard validates the content when the file is written.
	case protect.IsDenied(err):
		return errcode.PathNotAllowed.Rejectf("Input file %v.", err)
	}
	return errcode.PathNotAllowed.Rejectf("Input file %s: %v. It needs %s or an ephemeral workspace.",
		textlimit.Excerpt(path), err, setting.Workspace)
}
