//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing/fstest"
)

// expectedTree is the files that a workload must create in a directory.
type expectedTree struct {
	directory string
	files     fstest.MapFS
}

// clearDirectory deletes the previous sample's files, so that they cannot satisfy checkFiles.
func (e *expectedTree) clearDirectory() error {
	if err := os.RemoveAll(e.directory); err != nil {
		return err
	}
	return os.Mkdir(e.directory, 0o755)
}

func (e *expectedTree) checkFiles() error {
	for name, expected := range e.files {
		content, err := os.ReadFile(filepath.Join(e.directory, name))
		if err != nil {
			return err
		}
		if !bytes.Equal(content, expected.Data) {
			return fmt.Errorf("%s has the wrong content", name)
		}
	}
	return nil
}
