// Package protect decides which changes to a single user's workspace are denied
// because the user's own git, editor, shell or MCP client would run the result
// outside the sandbox.
//
// Landlock cannot deny a path below a granted directory. So commands get no
// write access from it, and the supervisor makes each change after asking a
// [Guard]. A guard protects three kinds of path:
//
//   - Configured names at the top of each workspace directory.
//   - The hooks and configuration of every git directory that commands can
//     write, which is recognised by its layout as git does (git_directory.go).
//   - What those refer to: core.hooksPath, included files and the targets of
//     symlinks (references.go).
package protect

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/azshelter/azshelter/internal/paths"
)

// defaultNames is the default list of protected names. ".git" stands for the rules on git directories at any depth.
var defaultNames = []string{
	dotGit, ".mcp.json", ".vscode", ".idea", ".claude", ".cursor", ".envrc", ".gitconfig",
	".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases",
	".zshenv", ".zprofile", ".zshrc", ".zlogin", ".zlogout", ".config/fish",
}

// Operation is a kind of change to one path.
type Operation int

// The operations.
const (
	// WriteFile creates a regular file, or changes its content.
	WriteFile Operation = iota
	MakeDirectory
	// MakeNode creates a symlink, a FIFO or a socket file.
	MakeNode
	Remove
	// MoveAway is the source of a rename or a hard link.
	MoveAway
	// ChangeMetadata changes the mode, owner or times.
	ChangeMetadata
	// RevokeRead is a ChangeMetadata after which the guard could not read the path.
	RevokeRead
)

// DeniedError is returned for a change that the guard denies. It matches [fs.ErrPermission].
type DeniedError struct {
	Path, Reason string
	// NeedsValidation means that [Guard.Install] may accept new content for Path.
	NeedsValidation bool
	// original is the file of which Path may be a copy.
	original string
}

func (e *DeniedError) Error() string {
	return fmt.Sprintf("%q is write-protected (AZSHELTER_PROTECTED_PATHS): %s", e.Path, e.Reason)
}

func (e *DeniedError) Unwrap() error { return fs.ErrPermission }

// IsDenied reports whether err is a [DeniedError].
func IsDenied(err error) bool {
	_, isDenied := errors.AsType[*DeniedError](err)
	return isDenied
}

// NeedsValidation reports whether err denies only a direct write, so that [Guard.Install] can be tried.
func NeedsValidation(err error) bool {
	denied, isDenied := errors.AsType[*DeniedError](err)
	return isDenied && denied.NeedsValidation
}

// mu is shared by all guards, since a running call keeps its guard when the service replaces it.
var mu sync.Mutex

// Guard authorizes changes below the writable directories. Every path that it
// is given must be absolute, with no symlink before its last component.
//
// Hold the lock from resolving a path until the change is made, so that no
// other command can move a directory in between. A nil Guard allows everything.
type Guard struct {
	workspaces, writable paths.Set
	names                []string
	protectsGit          bool
	// isNewCall makes the next check see what the user changed between calls.
	isNewCall atomic.Bool

	// mu guards the fields below.
	scan scanResult
	// cache holds, by directory, the references of the repositories at and above it.
	cache     map[string][]reference
	cacheTime time.Time
}

// New returns a guard for names at the top of each of workspaces, or nil if
// there is nothing to protect. nil names means the default list. writable is all
// that commands can write: a repository in TMPDIR is reachable from the workspace through a symlink.
func New(names []string, workspaces, writable paths.Set) *Guard {
	if names == nil {
		names = defaultNames
	}
	if len(names) == 0 || len(workspaces) == 0 {
		return nil
	}
	return &Guard{
		workspaces:  workspaces,
		writable:    writable,
		names:       slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == dotGit }),
		protectsGit: slices.Contains(names, dotGit),
		cache:       map[string][]reference{},
	}
}

// BeginCall expires what the guard has cached. It does no I/O and needs no lock.
func (g *Guard) BeginCall() {
	if g != nil {
		g.isNewCall.Store(true)
	}
}

// Lock blocks all other changes.
func (g *Guard) Lock() {
	if g != nil {
		mu.Lock()
	}
}

// Unlock releases the lock.
func (g *Guard) Unlock() {
	if g != nil {
		mu.Unlock()
	}
}

// Authorize returns nil if the caller may apply operation to path. If that
// makes a git directory, Authorize first replaces its configuration files with
// validated copies.
func (g *Guard) Authorize(operation Operation, path string) error {
	if g == nil {
		return nil
	}
	if err := g.Check(operation, path); err != nil {
		return err
	}
	if operation == WriteFile || operation == MakeDirectory || operation == MakeNode {
		return g.prepareEntry(path)
	}
	return nil
}

// Check is [Guard.Authorize] without side effects. It does not detect that a change would make a git directory.
func (g *Guard) Check(operation Operation, path string) error {
	if g == nil {
		return nil
	}
	if err := g.checkReferences(operation, path); err != nil {
		return err
	}
	if !g.protectsGit {
		return nil
	}
	if operation == Remove && isGitEntryName(foldCase(filepath.Base(path))) {
		defer clear(g.cache)
	}
	return checkGitEntry(operation, path)
}

// checkReferences denies changes to a reference, and changes that would redirect or hide one.
func (g *Guard) checkReferences(operation Operation, path string) error {
	references, err := g.listReferences(filepath.Dir(path))
	if err != nil {
		return err
	}
	folded := foldCase(path)
	// Deleting a repository deletes these in any order, and what is deleted cannot run.
	isGitRemoval := operation == Remove && strings.Contains(folded+"/", "/"+dotGit+"/")
	var validationErr error
	for _, reference := range references {
		if !reference.denies(operation, folded) || isGitRemoval {
			continue
		}
		denied := &DeniedError{Path: path, Reason: reference.reason}
		if reference.original == "" || !isWithin(folded, reference.path) {
			return denied
		}
		switch operation {
		case MakeDirectory, Remove:
		case WriteFile:
			components := strings.Split(path, "/")[strings.Count(reference.path, "/")+1:]
			denied.original = filepath.Join(reference.original, filepath.Join(components...))
			denied.NeedsValidation = true
			validationErr = denied
		default:
			return denied
		}
	}
	return validationErr
}

func (r reference) denies(operation Operation, foldedPath string) bool {
	if r.scope == scopeTree && isWithin(foldedPath, r.path) {
		return true
	}
	affectsChildren := operation == MakeNode || r.scope != scopeRedirect && (operation == MoveAway || operation == RevokeRead)
	return affectsChildren && isWithin(r.path, foldedPath)
}
