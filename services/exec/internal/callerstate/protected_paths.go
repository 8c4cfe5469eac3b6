package callerstate

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/programs"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
	"github.com/azshelter/azshelter/services/exec/internal/workspace"
)

// sanitizeProcessPath removes the directories in writable from the process's PATH. A command could otherwise create
// a program there that the process runs outside the sandbox, as the Azure CLI credential does with az. It is called
// only at start-up.
func (m *Manager) sanitizeProcessPath(writable paths.Set) error {
	m.processPath = slices.DeleteFunc(slices.Clone(m.searchPath), writable.CanRedirect)
	return os.Setenv("PATH", m.processPath.String())
}

// checkProtectedPaths returns an error if commands in w could access the process's own files or another caller's.
func (m *Manager) checkProtectedPaths(w *workspace.Workspace, dependencies programs.Dependencies) error {
	// The writable paths of authenticated callers are below the store's roots, which were checked at start-up.
	if m.store == nil {
		if err := m.checkWriteProtectedPaths(w.WritablePaths()); err != nil {
			return err
		}
	}
	return m.checkReadProtectedPaths(w.Readable, dependencies)
}

// checkWriteProtectedPaths returns an error if writable contains a path that the process trusts.
func (m *Manager) checkWriteProtectedPaths(writable paths.Set) error {
	for _, path := range slices.Concat(m.config.SecretPaths, m.config.TrustedPaths) {
		absolute, _ := filepath.Abs(path)
		if writable.CanRedirect(absolute) {
			return fmt.Errorf("commands could rewrite %s: move it out of %s", absolute, setting.Workspace)
		}
	}
	// This fails only if a symlink or a git worktree has changed since start-up.
	if i := slices.IndexFunc(m.processPath, writable.CanRedirect); i >= 0 {
		return fmt.Errorf("commands could rewrite %s, which is in the service's PATH: restart the service", m.processPath[i])
	}
	return nil
}

// checkReadProtectedPaths returns an error if readPaths or dependencies contain a secret or another caller's data.
func (m *Manager) checkReadProtectedPaths(readPaths paths.Set, dependencies programs.Dependencies) error {
	readable := slices.Concat(readPaths, dependencies.Read, dependencies.Execute)
	if m.store != nil {
		if err := checkCallerIsolation(readable, readPaths, m.store.Roots); err != nil {
			return err
		}
	}
	for _, path := range m.config.SecretPaths {
		absolute, _ := filepath.Abs(path)
		if readable.Contains(paths.Resolve(absolute)) {
			return fmt.Errorf("commands could read %s: move it out of the readable directories, which azshelter doctor lists",
				absolute)
		}
	}
	return nil
}

// checkCallerIsolation returns an error if readable exposes other callers' data. readPaths is its configured subset.
func checkCallerIsolation(readable, readPaths, storeRoots paths.Set) error {
	for _, root := range storeRoots {
		if ancestor, found := readable.FindRoot(root); found {
			return fmt.Errorf("commands could read %s, which contains every caller's files", ancestor)
		}
	}
	for _, path := range readPaths {
		if storeRoots.Contains(path) || path == "/proc" {
			return fmt.Errorf("the read path %s exposes other callers' data", path)
		}
	}
	return nil
}

// dropUnsafeReadPaths removes the profile's read paths that checkReadProtectedPaths would reject. One policy serves
// many machines, so `policy check` cannot find them, and they must not disable the profile's commands.
func (m *Manager) dropUnsafeReadPaths(w *workspace.Workspace, profileName string) {
	var dropped []string
	for _, path := range w.ReadPaths {
		if err := m.checkReadProtectedPaths(paths.Set{path}, programs.Dependencies{}); err != nil {
			m.config.Logger.Error("ignoring a read path", "profile", profileName, "path", path, "cause", err)
			dropped = append(dropped, path)
		}
	}
	isDropped := func(path string) bool { return slices.Contains(dropped, path) }
	w.ReadPaths = slices.DeleteFunc(slices.Clone(w.ReadPaths), isDropped)
	w.Readable = slices.DeleteFunc(slices.Clone(w.Readable), isDropped)
}
