package workspace

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/setting"
)

var (
	unsafeNameChars     = regexp.MustCompile(`[^A-Za-z0-9_]+`)
	callerPathComponent = regexp.MustCompile(`/\w+-[0-9a-f]{32}`)
	callerDirectoryName = regexp.MustCompile(`^\w*-[0-9a-f]{32}$`)
)

// Store contains the workspaces of authenticated callers:
//
//	ROOT/SUBJECT-DIGEST/{work,home,home-azure,tmp,shm}
//
// Landlock hides a directory's contents, but not whether a path exists. DIGEST is therefore an HMAC, so that no
// caller can compute the path of another's files.
type Store struct {
	Roots    paths.Set
	key      string
	tempRoot *tempDirectory // nil if the roots are persistent
}

// OpenStore opens the store in roots. If roots is empty, it uses a temporary directory that [Store.Remove] deletes.
func OpenStore(roots []string) (s *Store, err error) {
	s = &Store{}
	if len(roots) == 0 {
		s.tempRoot, err = createTempDirectory(os.TempDir(), serverDirectoryPrefix)
		if err != nil {
			return nil, fmt.Errorf("creating a directory for callers' files: %w", err)
		}
		roots = []string{s.tempRoot.path}
	}
	s.Roots, err = ResolveDirectories(setting.Workspace, roots)
	if err != nil {
		return nil, errors.Join(err, s.Remove())
	}
	s.key, err = loadKey(s.Roots)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s cannot hold callers' files: %w", setting.Workspace, err), s.Remove())
	}
	return s, nil
}

// buildDirectoryName returns SUBJECT-DIGEST. The subject only helps an operator to find it.
func buildDirectoryName(caller *auth.Caller, key string) string {
	digest := hmac.New(sha256.New, []byte(key))
	digest.Write([]byte(caller.ID))
	_, subject, _ := strings.Cut(caller.Name, ":")
	return fmt.Sprintf("%.60s-%x", unsafeNameChars.ReplaceAllString(subject, "_"), digest.Sum(nil)[:16])
}

// findDirectoryName returns the name of the caller's directory. A new one is
// keyed without surrounding whitespace; an existing one may have been keyed with it.
func (s *Store) findDirectoryName(caller *auth.Caller) string {
	trimmedKey := strings.TrimSpace(s.key)
	for _, key := range []string{s.key, trimmedKey, trimmedKey + "\n"} {
		name := buildDirectoryName(caller, key)
		_, err := os.Lstat(filepath.Join(s.Roots[0], name))
		if !errors.Is(err, fs.ErrNotExist) {
			return name
		}
	}
	return buildDirectoryName(caller, trimmedKey)
}

// RedactPaths removes the directory names of other callers from text, a message for recipient. The service can
// follow symlinks that a command cannot, such as those in /proc, so a message may contain their targets.
func (s *Store) RedactPaths(text string, recipient *auth.Caller) string {
	return callerPathComponent.ReplaceAllStringFunc(text, func(match string) string {
		if match == "/"+s.findDirectoryName(recipient) {
			return match
		}
		return "/…"
	})
}

// OpenWorkspace returns the caller's workspace, and creates its directories if they are missing.
func (s *Store) OpenWorkspace(caller *auth.Caller) (*Workspace, error) {
	name := s.findDirectoryName(caller)
	w := &Workspace{privateRoot: filepath.Join(s.Roots[0], name), isMultiCaller: true}
	for _, root := range s.Roots {
		w.managedDirectories = append(w.managedDirectories, filepath.Join(root, name, "work"))
	}
	w.Default = w.managedDirectories[0]
	w.Writable = w.managedDirectories
	w.Home = filepath.Join(w.privateRoot, "home")
	if err := w.createDirectories(); err != nil {
		return nil, fmt.Errorf("creating the caller's directories: %w", err)
	}
	return w, nil
}

// Remove deletes the callers' files if the store is in a temporary directory.
func (s *Store) Remove() error {
	if s.tempRoot == nil {
		return nil
	}
	return s.tempRoot.remove()
}

// RemoveStaleCallDirectories deletes the ephemeral workspaces of servers that were killed.
func (s *Store) RemoveStaleCallDirectories() error {
	directories, err := listCallerDirectories(s.Roots[:1])
	for _, directory := range directories {
		err = errors.Join(err, removeStaleDirectories(directory, callDirectoryPrefix, nil))
	}
	return err
}

func listCallerDirectories(roots paths.Set) (directories []string, err error) {
	for _, root := range roots {
		entries, err := os.ReadDir(root)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if callerDirectoryName.MatchString(entry.Name()) {
				directories = append(directories, filepath.Join(root, entry.Name()))
			}
		}
	}
	return directories, nil
}
