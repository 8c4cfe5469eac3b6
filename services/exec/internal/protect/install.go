package protect

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
)

// commonDirContent is all that git writes to a commondir file.
const commonDirContent = "../..\n"

// Install validates content and writes it to path as a new file, which no command can have open.
func (g *Guard) Install(path string, content []byte, mode fs.FileMode) error {
	err := g.Check(WriteFile, path)
	if denied, isDenied := errors.AsType[*DeniedError](err); isDenied && denied.original != "" {
		err = validateHookCopy(denied, content, mode)
	} else if NeedsValidation(err) {
		var oldContent []byte
		oldContent, _, err = readRegularFile(path)
		if err == nil || isAbsent(err) {
			err = g.validate(path, oldContent, content)
		}
	}
	if err != nil {
		return err
	}
	if err := g.prepareEntry(path); err != nil {
		return err
	}
	return replaceFile(path, content, mode)
}

// InstallCopy is [Guard.Install] with the content and mode of the file source.
func (g *Guard) InstallCopy(source, target string) error {
	content, mode, err := readRegularFile(source)
	if err != nil {
		return err
	}
	return g.Install(target, content, mode)
}

// InstallInitial creates a validated file that a command has opened for writing and not yet closed.
func (g *Guard) InstallInitial(path string, mode fs.FileMode) error {
	content := ""
	// git starts a program that reads this file right after closing it, possibly before Install has run.
	if foldCase(filepath.Base(path)) == commonDirName {
		content = commonDirContent
	}
	return g.Install(path, []byte(content), mode)
}

// IsGitLink reports whether path is one of the two files that link a worktree to its repository.
// git rewrites these in place, unlike its configuration.
func IsGitLink(path string) bool {
	name := foldCase(filepath.Base(path))
	return name == dotGit || name == commonDirName
}

func (g *Guard) validate(path string, oldContent, content []byte) error {
	if len(content) > MaxFileBytes {
		return newTooLargeError(path)
	}
	directory := filepath.Dir(path)
	switch foldCase(filepath.Base(path)) {
	case dotGit:
		return g.validateGitFile(path, string(content))
	case commonDirName:
		if string(content) != commonDirContent || filepath.Base(filepath.Dir(directory)) != worktreesName {
			return &DeniedError{Path: path, Reason: "it would make git read the configuration and hooks of another directory"}
		}
		return nil
	}
	if err := g.validateConfig(directory, oldContent, content); err != nil {
		return &DeniedError{Path: path, Reason: err.Error()}
	}
	return nil
}

// validateGitFile accepts a link to a writable directory. That directory is protected once git would accept it.
func (g *Guard) validateGitFile(path, content string) error {
	if content == "" {
		return nil // uv writes an empty one to stop git's search.
	}
	worktree := filepath.Dir(path)
	collector := g.newCollector(worktree)
	target, isValid := collector.addGitFile(content)
	if !isValid {
		return &DeniedError{Path: path, Reason: `it must hold one line, "gitdir: PATH"`}
	}
	if !g.writable.Contains(target) {
		return &DeniedError{Path: path, Reason: fmt.Sprintf("it would link to %q, outside the workspace", target)}
	}
	if collector.err != nil {
		return collector.err
	}
	g.addWorktree(worktree)
	return g.checkNoHooksAt(worktree, slices.Concat(collector.relativeHooksPaths, g.scan.global.relativeHooksPaths))
}

// validateHookCopy accepts only what the main worktree has at original.
func validateHookCopy(denied *DeniedError, content []byte, mode fs.FileMode) error {
	expected, expectedMode, err := readRegularFile(denied.original)
	isSame := len(content) == 0 || bytes.Equal(content, expected) && (mode&0o111 == 0 || expectedMode&0o100 != 0)
	if err != nil || !isSame {
		return &DeniedError{Path: denied.Path, Reason: denied.Reason}
	}
	return nil
}
