package protect

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/azshelter/azshelter/services/exec/internal/gitconfig"
)

const (
	// The repositories above a changed path are always found. The scan finds the others, which may refer to that path too.
	maxScanDepth       = 3
	maxScanDirectories = 4096
	// A scan is reused for this multiple of its own duration, which limits scanning to 1% of the time.
	scanTTLFactor = 100

	// A long call sees the user's own changes after cacheTTL.
	cacheTTL            = time.Second
	maxCacheDirectories = 4096

	systemConfigPath = "/etc/gitconfig"
	reasonName       = "the user's editor, shell or MCP client runs what it configures, outside the sandbox"
)

// scanResult is what applies to every path in the workspace.
type scanResult struct {
	references []reference
	// global is the user's and the system's git configuration.
	global *collector
	// repositories are scanned at any depth: those that were once pinned, and worktrees whose .git file a command wrote.
	repositories []string
	expiry       time.Time
}

// listReferences returns the references that may cover an entry of directory.
func (g *Guard) listReferences(directory string) ([]reference, error) {
	if g.isNewCall.Swap(false) || time.Since(g.cacheTime) > cacheTTL || len(g.cache) > maxCacheDirectories {
		clear(g.cache)
		if err := g.refreshScan(); err != nil {
			g.cacheTime = time.Time{}
			return nil, err
		}
		g.cacheTime = time.Now()
	}
	return g.listInheritedReferences(directory)
}

func (g *Guard) listInheritedReferences(directory string) ([]reference, error) {
	if !g.protectsGit || !g.writable.Contains(directory) {
		return g.scan.references, nil
	}
	references, isCached := g.cache[directory]
	if isCached {
		return references, nil
	}
	references = g.scan.references
	if directory != "/" {
		var err error
		references, err = g.listInheritedReferences(filepath.Dir(directory))
		if err != nil {
			return nil, err
		}
	}
	repository, err := g.loadRepository(directory)
	if err != nil {
		return nil, err
	}
	references = append(slices.Clip(references), repository.references...)
	g.cache[directory] = references
	return references, nil
}

func (g *Guard) refreshScan() error {
	start := time.Now()
	if start.Before(g.scan.expiry) {
		return nil
	}
	g.scan.global = g.newCollector("/")
	for _, workspace := range g.workspaces {
		for _, name := range g.names {
			path := g.scan.global.addPath(workspace, name, reasonName)
			g.scan.global.addSymlinksBelow(path, reasonName, 1)
		}
	}
	var err error
	g.scan.references = nil
	if g.protectsGit {
		for _, path := range append(gitconfig.ListGlobalFiles(), systemConfigPath) {
			g.scan.global.addConfig(g.scan.global.addPath("/", path, reasonConfig), filepath.Dir(path))
		}
		err = g.scanRepositories()
	}
	g.scan.references = append(g.scan.references, g.scan.global.references...)
	err = errors.Join(err, g.scan.global.err)
	if err == nil {
		g.scan.expiry = start.Add(time.Since(start) * scanTTLFactor)
	}
	return err
}

func (g *Guard) scanRepositories() error {
	candidates, err := g.findRepositories()
	if err != nil {
		return err
	}
	for _, directory := range candidates {
		repository, err := g.loadRepository(directory)
		if err != nil && !errors.Is(err, os.ErrPermission) {
			return err
		}
		g.scan.references = append(g.scan.references, repository.gitFileTargets...)
		if repository.isPinned || !g.writable.Contains(directory) {
			g.scan.references = append(g.scan.references, repository.references...)
		}
		if repository.isPinned {
			g.scan.references = append(g.scan.references, reference{path: foldCase(directory), reason: reasonPinned, scope: scopeLocation})
			g.scan.addRepository(directory)
		}
	}
	return nil
}

// findRepositories returns the ancestors of the workspace directories, and what may be a repository at or below them.
func (g *Guard) findRepositories() ([]string, error) {
	g.scan.repositories = slices.DeleteFunc(g.scan.repositories, func(directory string) bool {
		_, err := os.Lstat(directory)
		return isAbsent(err)
	})
	found := slices.Clone(g.scan.repositories)
	for _, directory := range g.workspaces {
		for directory != filepath.Dir(directory) {
			directory = filepath.Dir(directory)
			found = append(found, directory)
		}
	}
	level := []string(g.workspaces)
	remainingCount := maxScanDirectories
	for range maxScanDepth + 1 {
		level = level[:min(len(level), remainingCount)]
		remainingCount -= len(level)
		var nextLevel []string
		for _, directory := range level {
			entries, err := os.ReadDir(directory)
			if err != nil && !isAbsent(err) && !errors.Is(err, os.ErrPermission) {
				return nil, err
			}
			for _, entry := range entries {
				if entry.Name() == dotGit || entry.Name() == headName {
					found = append(found, directory)
				} else if entry.IsDir() && entry.Name() != "node_modules" {
					nextLevel = append(nextLevel, filepath.Join(directory, entry.Name()))
				}
			}
		}
		level = nextLevel
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

func (s *scanResult) addRepository(directory string) {
	if !slices.Contains(s.repositories, directory) {
		s.repositories = append(s.repositories, directory)
	}
}

// addWorktree makes the next check scan again, with a worktree whose .git file is new or has moved.
func (g *Guard) addWorktree(directory string) {
	g.scan.addRepository(directory)
	g.scan.expiry = time.Time{}
	g.isNewCall.Store(true)
}
