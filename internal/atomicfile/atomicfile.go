// Package atomicfile writes a file so that no reader sees partial content. The file gets a new inode, so a symlink
// or an open descriptor of the previous file has no effect on it.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// File is the content and metadata to write.
type File struct {
	Content []byte
	// Mode is applied exactly, without the umask.
	Mode fs.FileMode
	// IsDurable flushes Content to the disk before the file gets its name.
	IsDurable bool
}

// Replace creates or replaces the file name in root.
func Replace(root *os.Root, name string, file File) error {
	return install(root, name, file, root.Rename)
}

// Create is [Replace], but returns [fs.ErrExist] if name exists.
func Create(root *os.Root, name string, file File) error {
	return install(root, name, file, root.Link)
}

func install(root *os.Root, name string, file File, setName func(oldName, newName string) error) error {
	tempName := filepath.Join(filepath.Dir(name), ".azshelter-"+rand.Text())
	temp, err := root.OpenFile(tempName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer root.Remove(tempName) //nolint:errcheck // After a rename it no longer exists.
	_, err = temp.Write(file.Content)
	if err == nil && file.IsDurable {
		err = temp.Sync()
	}
	// Some file systems have no modes; the content is still correct.
	_ = temp.Chmod(file.Mode)
	err = errors.Join(err, temp.Close())
	if err != nil {
		return err
	}
	return setName(tempName, name)
}
