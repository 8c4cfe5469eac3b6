package programs

import (
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/azshelter/azshelter/internal/paths"
)

// recheckInterval limits how often a busy service repeats the stat calls of [Snapshot.IsStale].
const recheckInterval = time.Second

// Snapshot records the files that a Catalog was built from. A nil FileInfo means that stat failed.
type Snapshot struct {
	lastCheckTime time.Time
	// grantedFiles are compared by inode.
	grantedFiles map[string]fs.FileInfo
	// pathDirectories are compared by modification time, which changes when an entry is added or removed.
	pathDirectories map[string]fs.FileInfo
}

// TakeSnapshot records the files of c and the additional paths in granted.
func (c *Catalog) TakeSnapshot(granted paths.Set) *Snapshot {
	dependencies := c.AllDependencies()
	files := slices.Concat(granted, dependencies.Execute, dependencies.Read)
	for _, program := range c.Programs {
		files = append(files, program.Path)
	}
	// procfs and sysfs allocate a new inode whenever no process has the file open.
	files = slices.DeleteFunc(files, paths.Set{"/proc", "/sys"}.Contains)
	return &Snapshot{
		lastCheckTime:   time.Now(),
		grantedFiles:    statAll(files),
		pathDirectories: statAll(slices.Concat(c.Path, c.BuildPath)),
	}
}

// IsStale reports whether a program may have been installed, or a granted file replaced. Unless force is set, it
// returns false within recheckInterval of the previous check.
func (s *Snapshot) IsStale(force bool) bool {
	if !force && time.Since(s.lastCheckTime) < recheckInterval {
		return false
	}
	s.lastCheckTime = time.Now()
	return hasChanged(s.grantedFiles, os.SameFile) || hasChanged(s.pathDirectories, hasSameModTime)
}

func hasSameModTime(a, b fs.FileInfo) bool { return a.ModTime().Equal(b.ModTime()) }

func statAll(files []string) map[string]fs.FileInfo {
	infos := map[string]fs.FileInfo{}
	for _, path := range files {
		infos[path], _ = os.Stat(path)
	}
	return infos
}

func hasChanged(recorded map[string]fs.FileInfo, isSame func(a, b fs.FileInfo) bool) bool {
	for path, previous := range recorded {
		current, _ := os.Stat(path)
		if (previous == nil) != (current == nil) {
			return true
		}
		if previous != nil && !isSame(previous, current) {
			return true
		}
	}
	return false
}
