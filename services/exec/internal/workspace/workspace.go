// Package workspace manages the directories that commands work in. Its [Files] is the only way in which the service
// itself opens a path from a request.
package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/internal/textlimit"
	"github.com/azshelter/azshelter/services/exec/internal/errcode"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
)

// maxPathBytes is Linux's PATH_MAX.
const maxPathBytes = 4096

var errNotDirectory = errors.New("not a directory")

// Workspace is one caller's directories. None of its paths contains a symlink.
type Workspace struct {
	// Default is the working directory of a request that specifies none.
	Default string
	// Writable and Readable are the directories that the operator granted.
	Writable, Readable paths.Set
	// ReadPaths is the subset of Readable that comes from the profile. An ephemeral workspace inherits it.
	ReadPaths paths.Set
	// Home, Temp and SharedMemory are the private HOME, TMPDIR and /dev/shm. They are writable.
	Home, Temp, SharedMemory string

	// privateRoot is the parent of Temp, SharedMemory and the ephemeral workspaces.
	privateRoot string
	// tempRoot is privateRoot with its lock. It is nil if privateRoot is persistent.
	tempRoot *tempDirectory
	// isMultiCaller means that errors must not reveal whether a path outside the workspace exists.
	isMultiCaller bool
	// managedDirectories is the subset of Writable that the service created, and that Repair recreates.
	managedDirectories []string
	// gitFiles maps the name of each file in Home/.config/git to its content.
	gitFiles map[string][]byte
}

// Open resolves the local user's directories and creates the private ones outside readPaths. If writable is empty,
// commands may read the current directory, unless it contains the user's home.
func Open(writable []string, readPaths paths.Set) (*Workspace, error) {
	resolved, err := ResolveDirectories(setting.Workspace, writable)
	if err != nil {
		return nil, err
	}
	w := &Workspace{Writable: resolved}
	if len(resolved) > 0 {
		w.Default = resolved[0]
	} else if current, err := resolveDirectory("."); err == nil && !paths.ContainsHomeDir(current) {
		w.Default = current
		w.Readable = paths.Set{current}
	}
	if err := w.createPrivateDirectories(slices.Concat(readPaths, w.Readable)); err != nil {
		return nil, fmt.Errorf("creating the commands' private HOME and TMPDIR: %w", err)
	}
	if w.Default == "" {
		w.Default = w.Home
	}
	return w, nil
}

// PredictWritablePaths returns the paths that [Open] and [Workspace.PrepareForGit] can make writable, except for
// new temporary directories. It creates nothing.
func PredictWritablePaths(writable []string) paths.Set {
	predicted := ResolveOptionalPaths(writable)
	predicted = append(predicted, findLinkedRepositories(predicted, predicted)...)
	if cache, err := getCacheDirectory(); err == nil {
		predicted = append(predicted, paths.Resolve(cache))
	}
	return predicted
}

// WithReadPaths returns a copy of w in which readPaths are readable too.
func (w *Workspace) WithReadPaths(readPaths paths.Set) *Workspace {
	extended := *w
	extended.Writable = slices.Clone(w.Writable)
	extended.Readable = slices.Concat(readPaths, w.Readable)
	extended.ReadPaths = readPaths
	return &extended
}

// WritablePaths returns every path that commands may change. None is below another, so commands cannot replace one
// with a symlink.
func (w *Workspace) WritablePaths() paths.Set {
	return slices.Concat(w.Writable, paths.Set{w.Home, w.Temp, w.SharedMemory}).RemoveNested()
}

// ReadablePaths returns every path of the workspace that commands may read.
func (w *Workspace) ReadablePaths() paths.Set {
	return slices.Concat(w.WritablePaths(), w.Readable).RemoveNested()
}

// ResolveDirectory validates a request's working directory and returns its absolute path. Its error messages start
// with the prefixes of mcp-shell-server, which clients may match.
func (w *Workspace) ResolveDirectory(requested string) (string, error) {
	if len(requested) > maxPathBytes || strings.ContainsRune(requested, 0) {
		return "", errcode.InvalidRequest.Rejectf("The directory contains a zero byte or is over the limit of %d bytes.",
			maxPathBytes)
	}
	directory := w.Default
	if requested != "" {
		directory = paths.Resolve(paths.JoinUncleaned(w.Default, requested))
	}
	isGranted := w.ReadablePaths().Contains(directory)
	info, statErr := os.Stat(directory)
	switch {
	case w.isMultiCaller && !isGranted:
		return "", errcode.PathNotAllowed.Rejectf("Directory is not accessible: %s. Commands work in %s.",
			textlimit.Excerpt(requested), strings.Join(w.ReadablePaths(), ", "))
	case errors.Is(statErr, fs.ErrNotExist):
		return "", errcode.InvalidRequest.Rejectf("Directory does not exist: %s", directory)
	case statErr == nil && !info.IsDir():
		return "", errcode.InvalidRequest.Rejectf("Not a directory: %s", directory)
	case !isGranted:
		granted := slices.Concat(w.Writable, w.Readable, paths.Set{w.Home})
		return "", errcode.PathNotAllowed.Rejectf(
			"Directory is not accessible: %s. Commands work in %s. The operator can add a directory to %s or %s.",
			directory, strings.Join(granted, ", "), setting.Workspace, setting.ReadPaths)
	}
	// Looking up "." requires search permission, as chdir does.
	if _, err := os.Stat(paths.JoinUncleaned(directory, ".")); err != nil {
		return "", errcode.PathNotAllowed.Rejectf("Directory is not accessible: %s: %v.", directory, errors.Unwrap(err))
	}
	return directory, nil
}

// ResolveDirectories resolves the symlinks in the directories that the environment variable variableName lists.
// Each must exist.
func ResolveDirectories(variableName string, directories []string) (paths.Set, error) {
	var resolved paths.Set
	for _, directory := range directories {
		path, err := resolveDirectory(directory)
		if err != nil {
			return nil, fmt.Errorf("%s names %q: %w", variableName, directory, err)
		}
		resolved = append(resolved, path)
	}
	return resolved, nil
}

// ResolveOptionalPaths is [ResolveDirectories] for paths that may be missing, inaccessible or regular files, as
// those of a policy that serves many machines are. It omits the inaccessible ones, which commands cannot open either.
func ResolveOptionalPaths(configured []string) (resolved paths.Set) {
	for _, configuredPath := range configured {
		path, err := resolveDirectory(configuredPath)
		if err != nil {
			path = paths.Resolve(paths.ExpandHome(configuredPath))
			_, err = os.Stat(path)
		}
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			resolved = append(resolved, path)
		}
	}
	return resolved
}

func resolveDirectory(path string) (string, error) {
	absolute, err := filepath.Abs(paths.ExpandHome(path))
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(absolute); err == nil && !info.IsDir() {
		return "", errNotDirectory
	}
	return filepath.EvalSymlinks(absolute)
}
