package workspace

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"

	"github.com/azshelter/azshelter/internal/paths"
)

// CreateUnlinked returns an empty file without a name, for reading and writing. It prefers the directory of
// siblingPath, whose file system has to store the same data anyway.
func (f Files) CreateUnlinked(siblingPath string) (file *os.File, err error) {
	siblingDirectory := filepath.Dir(paths.Resolve(paths.JoinUncleaned(f.Directory, siblingPath)))
	for _, directory := range slices.Concat(paths.Set{siblingDirectory}, f.Writable) {
		path := filepath.Join(directory, ".azshelter-"+rand.Text())
		file, err = f.Open(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			continue
		}
		err = f.withRoot(path, true, (*os.Root).Remove)
		if err == nil {
			return file, nil
		}
		file.Close()
	}
	return nil, err
}
