package workspace

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/azshelter/azshelter/internal/atomicfile"
	"github.com/azshelter/azshelter/internal/paths"
)

// Both files are in the first root, with the directories whose names derive from the key.
const (
	keyFile         = "callers.key"
	fingerprintFile = "callers.fingerprint"
)

// loadKey returns the content of the key file, which it creates on first use.
// It fails if the existing caller directories were named with another key,
// because every caller would get a new, empty workspace.
func loadKey(roots paths.Set) (string, error) {
	// List first: a replica that starts concurrently creates the key before any directory.
	directories, err := listCallerDirectories(roots)
	if err != nil {
		return "", err
	}
	keyPath := filepath.Join(roots[0], keyFile)
	content, err := os.ReadFile(keyPath)
	if errors.Is(err, fs.ErrNotExist) {
		if len(directories) > 0 {
			return "", newLostKeyError(keyPath, "is missing", directories)
		}
		content, err = createKey(keyPath)
	}
	if err != nil {
		return "", err
	}

	trimmedKey := strings.TrimSpace(string(content))
	if trimmedKey == "" && len(directories) > 0 {
		return "", newLostKeyError(keyPath, "is empty", directories)
	}
	if trimmedKey == "" {
		return "", fmt.Errorf("%s is empty: delete it, and a new key is generated", keyPath)
	}
	return string(content), checkFingerprint(keyPath, trimmedKey, directories)
}

// createKey gives the same key to replicas that start concurrently on one volume.
func createKey(path string) ([]byte, error) {
	err := writeDurably(path, rand.Text(), atomicfile.Create)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path)
}

// checkFingerprint detects a key that was replaced or truncated since the last start.
func checkFingerprint(keyPath, key string, directories []string) error {
	path := filepath.Join(filepath.Dir(keyPath), fingerprintFile)
	actual := fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	expected := strings.TrimSpace(string(content))
	if expected == actual {
		return nil
	}
	if expected != "" && len(directories) > 0 {
		return newLostKeyError(keyPath, "has changed (its SHA-256 differs from "+fingerprintFile+")", directories)
	}
	// The service must start on a full volume, so that callers can delete files.
	_ = writeDurably(path, actual+"\n", atomicfile.Replace)
	return nil
}

func newLostKeyError(keyPath, problem string, directories []string) error {
	return fmt.Errorf("%s %s, but the names of the existing caller directories (%d, such as %s) derive from it: "+
		"restore the key from a backup, or move those directories away to give every caller an empty workspace",
		keyPath, problem, len(directories), directories[0])
}

// writeDurably calls install, which is [atomicfile.Create] or [atomicfile.Replace], for path.
func writeDurably(path, content string, install func(*os.Root, string, atomicfile.File) error) error {
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	return install(root, filepath.Base(path), atomicfile.File{Content: []byte(content), Mode: 0o600, IsDurable: true})
}
