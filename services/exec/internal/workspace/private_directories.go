package workspace

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/azshelter/azshelter/internal/paths"
)

// createPrivateDirectories creates Home in the user's cache directory, so that build caches persist across restarts,
// and the others in a temporary directory. It avoids w.Writable and readable as their parents if it can.
func (w *Workspace) createPrivateDirectories(readable paths.Set) error {
	granted := slices.Concat(w.Writable, readable)
	cache, err := getCacheDirectory()
	canUseCache := err == nil && !granted.Contains(paths.Resolve(cache)) && os.MkdirAll(cache, 0o700) == nil

	parent := paths.Resolve(os.TempDir())
	if granted.Contains(parent) && canUseCache {
		parent = paths.Resolve(cache)
	}
	w.tempRoot, err = createTempDirectory(parent, serverDirectoryPrefix)
	if err != nil {
		return err
	}
	w.privateRoot = w.tempRoot.path
	w.Home = filepath.Join(w.privateRoot, "home")
	if canUseCache {
		// Services with different grants must not share a home.
		digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", w.Writable, readable))
		w.Home = filepath.Join(paths.Resolve(cache), fmt.Sprintf("home-%x", digest[:8]))
	}
	return w.createDirectoriesOrRemove()
}

func getCacheDirectory() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "azshelter"), err
}

// EnsureToolDirectory returns a credentialed tool's configuration directory, which is Home with "-" and suffix
// appended. It has Home's lifetime, and is not among the workspace's readable or writable paths.
func (w *Workspace) EnsureToolDirectory(suffix string) (path string, isCreated bool, err error) {
	path = w.Home + "-" + suffix
	isCreated, err = w.ensureDirectory(path)
	return path, isCreated, err
}

// CreateEphemeral returns an empty workspace that no other call can access.
func (w *Workspace) CreateEphemeral() (*Workspace, error) {
	root, err := createTempDirectory(w.privateRoot, callDirectoryPrefix)
	if err != nil {
		return nil, err
	}
	workDirectory := filepath.Join(root.path, "work")
	ephemeral := &Workspace{
		Default:            workDirectory,
		Writable:           paths.Set{workDirectory},
		Readable:           w.ReadPaths,
		Home:               filepath.Join(root.path, "home"),
		privateRoot:        root.path,
		tempRoot:           root,
		isMultiCaller:      w.isMultiCaller,
		managedDirectories: []string{workDirectory},
	}
	return ephemeral, ephemeral.createDirectoriesOrRemove()
}

func (w *Workspace) createDirectoriesOrRemove() error {
	if err := w.createDirectories(); err != nil {
		return errors.Join(err, w.Remove())
	}
	return nil
}

func (w *Workspace) createDirectories() error {
	w.Temp = filepath.Join(w.privateRoot, "tmp")
	w.SharedMemory = filepath.Join(w.privateRoot, "shm")
	_, err := w.Repair()
	return err
}

// Remove deletes the temporary directories. No command may be running, and w must not come from
// [Store.OpenWorkspace].
func (w *Workspace) Remove() error { return w.tempRoot.remove() }

// removeAll is [removeTree] for an absolute path.
func removeAll(directory string) error {
	if os.RemoveAll(directory) == nil {
		return nil
	}
	parent, err := os.OpenRoot(filepath.Dir(directory))
	if err != nil {
		return err
	}
	defer parent.Close()
	return removeTree(parent, filepath.Base(directory))
}
