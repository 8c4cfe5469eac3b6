package protect

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/text/cases"

	"github.com/azshelter/azshelter/internal/atomicfile"
)

// MaxFileBytes limits a validated file. A configuration with 10,000 branches has about 1 MiB.
const MaxFileBytes = 8 << 20

// foldCase maps the names that a case-insensitive file system treats as equal to one string.
func foldCase(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return cases.Fold().String(name)
	}
	return strings.ToLower(name)
}

// isWithin reports whether path is directory or lies below it.
func isWithin(path, directory string) bool {
	rest, hasPrefix := strings.CutPrefix(path, directory)
	return hasPrefix && (rest == "" || rest[0] == '/' || directory == "/")
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func newTooLargeError(path string) error {
	return &DeniedError{Path: path, Reason: fmt.Sprintf("it is over the limit of %d bytes", MaxFileBytes)}
}

// readRegularFile does not follow a symlink in the last component of path.
func readRegularFile(path string) ([]byte, fs.FileMode, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, &DeniedError{Path: path, Reason: "git would read it, and it is not a regular file"}
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if len(content) > MaxFileBytes {
		return nil, 0, newTooLargeError(path)
	}
	return content, info.Mode().Perm(), err
}

// replaceFile atomically gives path a new inode, which its owner can read.
func replaceFile(path string, content []byte, mode fs.FileMode) error {
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	return atomicfile.Replace(root, filepath.Base(path), atomicfile.File{Content: content, Mode: mode | 0o400})
}
