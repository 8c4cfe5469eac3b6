package workspace

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/azshelter/azshelter/internal/paths"
)

const maxGitLinkBytes = 64 << 10

// PrepareForGit copies the user's git settings that affect a commit to the private home. It also grants the
// repository of each granted directory that is a linked worktree.
func (w *Workspace) PrepareForGit() error {
	writable := w.WritablePaths()
	w.Writable = append(w.Writable, findLinkedRepositories(w.Writable, writable)...)
	w.Readable = append(w.Readable, findLinkedRepositories(w.Readable, writable)...)
	w.gitFiles = copyGitSettings(w)
	return w.writeGitFiles()
}

func (w *Workspace) gitConfigDirectory() string { return filepath.Join(w.Home, ".config", "git") }

// writeGitFiles writes w.gitFiles, and replaces anything that commands have created at their paths.
func (w *Workspace) writeGitFiles() error {
	configDirectory := w.gitConfigDirectory()
	for _, directory := range []string{filepath.Dir(configDirectory), configDirectory} {
		if _, err := w.ensureDirectory(directory); err != nil {
			return err
		}
	}
	files := Files{Directory: configDirectory, Writable: w.WritablePaths()}
	for name, content := range w.gitFiles {
		if err := files.replaceFile(name, content); err != nil {
			return err
		}
	}
	return nil
}

// findLinkedRepositories returns the common git directory of each of directories that is a linked worktree.
// Commands can rewrite a worktree's .git file, so the repository must be outside writable and link back to it.
func findLinkedRepositories(directories, writable paths.Set) (repositories paths.Set) {
	for _, directory := range directories {
		gitFile := filepath.Join(directory, ".git")
		gitDirectory := readGitLink(gitFile, "gitdir:")
		parent := filepath.Dir(gitDirectory)
		if filepath.Base(parent) != "worktrees" || writable.Contains(gitDirectory) {
			continue
		}
		if readGitLink(filepath.Join(gitDirectory, "gitdir"), "") == gitFile {
			repositories = append(repositories, filepath.Dir(parent))
		}
	}
	return repositories
}

// readGitLink returns the resolved path that follows prefix in file, or "" if file is not a small regular file.
func readGitLink(file, prefix string) string {
	info, err := os.Lstat(file)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxGitLinkBytes {
		return ""
	}
	content, _ := os.ReadFile(file)
	target := strings.TrimSpace(strings.TrimPrefix(string(content), prefix))
	return paths.Resolve(paths.JoinUncleaned(filepath.Dir(file), target))
}
