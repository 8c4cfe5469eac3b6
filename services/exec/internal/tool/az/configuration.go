package az

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/azshelter/azshelter/internal/atomicfile"
	"github.com/azshelter/azshelter/services/exec/internal/tool"
)

// emptyJSON is what az writes over a file that it cannot parse, which two concurrent commands can cause.
const emptyJSON = byteOrderMark + "{}"

// Configure implements [tool.Installation].
func (*installation) Configure(configDirectory string, credentials tool.Credentials) (caBundlePath string, err error) {
	// az can create symlinks in configDirectory, and os.Root follows none out of it.
	root, err := os.OpenRoot(configDirectory)
	if err != nil {
		return "", err
	}
	defer root.Close()
	for name, content := range credentials.Files {
		if err := updateFile(root, name, content); err != nil {
			return "", err
		}
	}
	name := "ca-bundle-" + rand.Text() + ".pem"
	if err := replaceFile(root, name, credentials.CABundle); err != nil {
		return "", err
	}
	return filepath.Join(configDirectory, name), nil
}

// updateFile preserves az's changes to the file name until the client sends different content. NAME.sent stores the
// SHA-256 of the content that was last sent.
func updateFile(root *os.Root, name string, content []byte) error {
	digestName := name + ".sent"
	digest := sha256.Sum256(content)
	previousDigest := readFile(root, digestName)
	isChanged := !bytes.Equal(previousDigest, digest[:])
	var err error
	switch {
	case name == profileFile && len(previousDigest) > 0:
		err = updateProfile(root, content, isChanged)
	case isChanged || len(readFile(root, name)) <= len(emptyJSON):
		err = replaceFile(root, name, content)
	}
	if err != nil || !isChanged {
		return err
	}
	return replaceFile(root, digestName, digest[:])
}

// readFile returns no content if name is missing or is not a regular file.
func readFile(root *os.Root, name string) []byte {
	file, err := openNonblocking(root, name)
	if err != nil {
		return nil
	}
	defer file.Close()
	return readFromStart(file)
}

func openNonblocking(root *os.Root, name string) (*os.File, error) {
	return root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func readFromStart(file *os.File) []byte {
	content, _ := io.ReadAll(io.NewSectionReader(file, 0, 2*maxFileBytes))
	return content
}

// replaceFile is atomic, so that a running az never reads partial content.
func replaceFile(root *os.Root, name string, content []byte) error {
	return atomicfile.Replace(root, name, atomicfile.File{Content: content, Mode: 0o600})
}
