package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/azshelter/azshelter/internal/atomicfile"
	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/cmdline"
	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/protect"
)

var (
	errOutside    = errors.New("outside the granted directories")
	errNotRegular = errors.New("not a regular file")
)

// Files opens the paths of a request on the caller's behalf. The service is not sandboxed, so Files uses [os.Root]
// to stay inside the granted directories, even if a running command creates symlinks concurrently.
type Files struct {
	// Directory is the base of relative paths.
	Directory          string
	Readable, Writable paths.Set
	// Denied is excluded from Readable.
	Denied paths.Set
	// Guard, unless nil, must authorize each change.
	Guard *protect.Guard
}

// Check returns an error unless path may be read or, with forWriting, written. It has no side effects.
func (f Files) Check(path string, forWriting bool) error {
	if isDevice(path) || forWriting && (path == cmdline.Stdout || path == cmdline.Stderr) {
		return nil
	}
	directory, name, err := f.resolvePath(path, forWriting)
	if err != nil || !forWriting {
		return err
	}
	f.Guard.Lock()
	defer f.Guard.Unlock()
	return f.Guard.Check(protect.WriteFile, filepath.Join(directory, name))
}

func isDevice(path string) bool { return path == os.DevNull || slices.Contains(process.Devices, path) }

// Open is os.OpenFile, for regular files and [process.Devices].
func (f Files) Open(path string, flag int, mode fs.FileMode) (*os.File, error) {
	if isWrite(flag) {
		f.Guard.Lock()
		defer f.Guard.Unlock()
	}
	return f.openLocked(path, flag, mode)
}

func isWrite(flag int) bool { return flag&(os.O_WRONLY|os.O_RDWR) != 0 }

func (f Files) openLocked(path string, flag int, mode fs.FileMode) (*os.File, error) {
	if isDevice(path) {
		return os.OpenFile(path, flag&^os.O_CREATE, 0)
	}
	var file *os.File
	err := f.withRoot(path, isWrite(flag), func(root *os.Root, name string) (err error) {
		if isWrite(flag) {
			if err := f.Guard.Authorize(protect.WriteFile, filepath.Join(root.Name(), name)); err != nil {
				return err
			}
		}
		// Without O_NONBLOCK, a named pipe would block the call indefinitely.
		file, err = root.OpenFile(name, flag|syscall.O_NONBLOCK, mode)
		if err != nil {
			return err
		}
		// A file in /proc must be in Readable itself: only those describe the machine instead of a process.
		info, err := file.Stat()
		if err != nil || !info.Mode().IsRegular() || isProcfs(file) && !slices.Contains(f.Readable, path) {
			file.Close()
			return errNotRegular
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Write creates or replaces a file, and creates its parent directories.
func (f Files) Write(path string, content []byte, mode fs.FileMode) error {
	f.Guard.Lock()
	defer f.Guard.Unlock()
	if err := f.withRoot(path, true, f.createParents); err != nil {
		return err
	}
	// A child forked now would inherit the descriptor, and executing the file would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := f.openLocked(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if denied, isDenied := errors.AsType[*protect.DeniedError](err); isDenied && denied.NeedsValidation {
		return f.Guard.Install(denied.Path, content, 0o644)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err == nil && mode&0o100 != 0 {
		err = file.Chmod(mode) // O_CREATE does not change the mode of an existing file.
	}
	return errors.Join(err, file.Close())
}

// createParents is MkdirAll for the parent of name, with the guard's authorization for each directory.
func (f Files) createParents(root *os.Root, name string) error {
	parent := filepath.Dir(name)
	if _, err := root.Lstat(parent); !errors.Is(err, fs.ErrNotExist) || parent == name {
		return err
	}
	if err := f.createParents(root, parent); err != nil {
		return err
	}
	if err := f.Guard.Authorize(protect.MakeDirectory, filepath.Join(root.Name(), parent)); err != nil {
		return err
	}
	return root.MkdirAll(parent, 0o777)
}

// replaceFile atomically writes the file name in f.Directory. It also replaces a directory or a symlink.
func (f Files) replaceFile(name string, content []byte) error {
	return f.withRoot(".", true, func(root *os.Root, directory string) error {
		target := filepath.Join(directory, name)
		if info, err := root.Lstat(target); err == nil && info.IsDir() {
			if err := removeTree(root, target); err != nil {
				return err
			}
		}
		return atomicfile.Replace(root, target, atomicfile.File{Content: content, Mode: 0o600})
	})
}

// withRoot calls use with the granted directory that contains path, and the name of path in it. Every error is an
// [fs.PathError] with the unresolved path.
func (f Files) withRoot(path string, forWriting bool, use func(root *os.Root, name string) error) error {
	directory, name, err := f.resolvePath(path, forWriting)
	if err != nil {
		return newOpenError(path, err)
	}
	root, err := os.OpenRoot(directory)
	if err != nil {
		return newOpenError(path, err)
	}
	defer root.Close()
	if err := use(root, name); err != nil {
		return newOpenError(path, err)
	}
	return nil
}

func newOpenError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &fs.PathError{Op: "open", Path: path, Err: err}
}

// resolvePath returns the granted directory that contains path, and the name of path relative to it.
func (f Files) resolvePath(path string, forWriting bool) (directory, name string, err error) {
	if len(path) > maxPathBytes {
		return "", "", syscall.ENAMETOOLONG
	}
	granted := f.Readable
	if forWriting {
		granted = f.Writable
	}
	resolved := paths.Resolve(paths.JoinUncleaned(f.Directory, path))
	if forWriting && f.Guard != nil {
		// A write follows a dangling symlink, so the guard must see its target.
		resolved, err = paths.ResolveDangling(resolved)
		if err != nil {
			return "", "", err
		}
	}
	directory, found := granted.FindRoot(resolved)
	if !found || f.Denied.Contains(resolved) {
		return "", "", errOutside
	}
	if info, err := os.Lstat(directory); err == nil && info.Mode().IsRegular() && !forWriting {
		directory = filepath.Dir(directory) // A single file is granted.
	}
	name, err = filepath.Rel(directory, resolved)
	return directory, name, err
}
