package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

const privateDirectoryMode = fs.ModeDir | 0o700

// Repair restores the private directories and the git settings, which a command can modify and a cleanup of
// temporary files can delete. If isRecreated is true, existing Landlock rules refer to a deleted directory.
func (w *Workspace) Repair() (isRecreated bool, err error) {
	for _, directory := range append([]string{w.privateRoot, w.Home, w.Temp, w.SharedMemory}, w.managedDirectories...) {
		isCreated, err := w.ensureDirectory(directory)
		isRecreated = isRecreated || isCreated
		if err != nil {
			return isRecreated, err
		}
	}
	if w.gitFiles == nil {
		return isRecreated, nil
	}
	info, err := os.Lstat(filepath.Join(w.gitConfigDirectory(), gitConfigName))
	if err != nil || !info.Mode().IsRegular() {
		return isRecreated, w.writeGitFiles()
	}
	return isRecreated, nil
}

// ensureDirectory makes path a directory with mode 0700, and replaces any other type of file.
func (w *Workspace) ensureDirectory(path string) (isCreated bool, err error) {
	if info, err := os.Lstat(path); err == nil && info.Mode() == privateDirectoryMode {
		return false, nil
	}
	// Open a root that commands cannot replace with a symlink.
	rootPath, found := w.WritablePaths().FindRoot(filepath.Dir(path))
	if !found {
		rootPath = filepath.Dir(path)
	}
	if err := os.MkdirAll(rootPath, 0o700); err != nil {
		return false, err
	}
	root, err := os.OpenRoot(rootPath)
	if err != nil {
		return false, err
	}
	defer root.Close()
	name, err := filepath.Rel(rootPath, path)
	if err != nil {
		return false, err
	}
	if info, err := root.Lstat(name); err == nil {
		if info.IsDir() {
			return false, root.Chmod(name, 0o700)
		}
		_ = root.Remove(name)
	}
	// Another service that shares Home may create the directory concurrently.
	if err := root.Mkdir(name, 0o700); !errors.Is(err, fs.ErrExist) {
		return true, err
	}
	return true, nil
}

// removeTree is [os.Root.RemoveAll], but also deletes read-only directories, such as those of Go's module cache.
func removeTree(root *os.Root, name string) error {
	if root.RemoveAll(name) == nil {
		return nil
	}
	_ = fs.WalkDir(root.FS(), filepath.ToSlash(name), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(path, 0o700)
		}
		return nil
	})
	return root.RemoveAll(name)
}
