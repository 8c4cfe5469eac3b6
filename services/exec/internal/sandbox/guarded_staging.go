//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/protect"
)

// cp, tar and git worktree write git's files in place, not through a rename
// that could be validated. Such an open gets an unlinked staging file. Once it is
// closed, its content is validated and installed, before the supervisor handles
// the call's next system call or when the call ends.

const (
	maxStagedFileCount = 64
	rejectedSuffix     = ".rejected"
)

type stagedFiles struct {
	// isPending is set while files is not empty. It lets other system calls skip Guard.Lock, which protects files.
	isPending atomic.Bool
	files     []stagedFile
}

type stagedFile struct {
	// content can be locked with flock once the command has closed its descriptors, which hold that lock.
	content *os.File
	parent  *os.File
	name    string
	isNew   bool
}

// openStagingFile sets o.fd to a staging file for path. The caller has locked the guard.
func (o *openRequest) openStagingFile(path string, mode uint32, isNew bool) (err error) {
	staged := &o.group.staged
	if len(staged.files) == maxStagedFileCount {
		return unix.EMFILE
	}
	if isNew {
		if err := o.rules.Guard.InstallInitial(path, fs.FileMode(mode).Perm()); err != nil {
			return err
		}
	}
	file := stagedFile{name: filepath.Base(path), isNew: isNew}
	defer func() {
		if err != nil {
			file.close()
		}
	}()
	file.parent, err = os.OpenFile(filepath.Dir(path), unix.O_PATH, 0)
	if err != nil {
		return err
	}
	// The file is in the directory of path, so that fchmod and futimens on it are allowed as they would be on path.
	file.content, err = os.CreateTemp(filepath.Dir(path), ".azshelter-")
	if err != nil {
		return err
	}
	defer os.Remove(file.content.Name())
	// A child that the service forked now would hold the flock.
	o.hasForkLock = true
	syscall.ForkLock.RLock()
	if err := o.openFD(unix.AT_FDCWD, file.content.Name(), o.flags&^lookupFlags|unix.O_NOFOLLOW, 0); err != nil {
		return err
	}
	if err := errors.Join(unix.Flock(o.fd, unix.LOCK_EX|unix.LOCK_NB), unix.Fchmod(o.fd, mode&0o777)); err != nil {
		unix.Close(o.fd)
		return err
	}
	staged.files = append(staged.files, file)
	staged.isPending.Store(true)
	return nil
}

// installStagedFiles installs the staged files that commands have closed, or all of them if hasCallEnded.
func (g *group) installStagedFiles(hasCallEnded bool) {
	if !g.staged.isPending.Load() {
		return
	}
	guard := g.launcher.sandbox.rules.Guard
	guard.Lock()
	defer guard.Unlock()
	g.staged.files = slices.DeleteFunc(g.staged.files, func(file stagedFile) bool {
		if !hasCallEnded && unix.Flock(int(file.content.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
			return false
		}
		g.recordProtectionDenial(file.install(guard))
		file.close()
		return true
	})
	g.staged.isPending.Store(len(g.staged.files) > 0)
}

func (f stagedFile) install(guard *protect.Guard) error {
	directory, err := os.Readlink(pinnedFile{fd: int(f.parent.Fd())}.procPath())
	if err != nil {
		return err
	}
	entry := directoryEntry{pinnedFile{int(f.parent.Fd()), directory}, f.name}
	if !entry.exists() {
		return nil // The command has removed or renamed it.
	}
	info, err := f.content.Stat()
	var content []byte
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(f.content, protect.MaxFileBytes+1))
	}
	if err == nil {
		err = guard.Install(entry.path(), content, info.Mode().Perm())
	}
	if err == nil {
		return nil
	}
	if f.isNew && guard.Check(protect.Remove, entry.path()) == nil {
		_ = unix.Unlinkat(entry.parent.fd, entry.name, 0)
	}
	// The command's write has already succeeded, so only a denial can report this, and mv may go on to delete its source.
	denied, isDenied := errors.AsType[*protect.DeniedError](err)
	if !isDenied {
		denied = &protect.DeniedError{Path: entry.path(), Reason: "its new content could not be installed: " + err.Error()}
	}
	if guard.Install(entry.path()+rejectedSuffix, content, 0o600) == nil {
		denied.Reason += "; the new content is in " + f.name + rejectedSuffix
	}
	return denied
}

func (f stagedFile) close() {
	f.content.Close()
	f.parent.Close()
}
