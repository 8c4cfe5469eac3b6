package runner

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/azshelter/azshelter/internal/paths"
	"github.com/azshelter/azshelter/services/exec/internal/cmdline"
)

// maxBackupBytes limits the total size of the backups of one pipeline.
const maxBackupBytes = 256 << 20

// FileOpener opens the files that a request names.
type FileOpener interface {
	Open(path string, flag int, mode fs.FileMode) (*os.File, error)
	CreateUnlinked(siblingPath string) (*os.File, error)
}

// target is an existing file that a stage overwrites. It keeps its inode, and so its hard links, owner and mode.
//
// Normally file is truncated before the stage starts, as in a shell, because `grep -r` and `tar` must not read its
// old content. temporary is then a backup. If the pipeline reads file, or no backup can be made, isDeferred is set:
// the stage writes to temporary, which is copied to file when the pipeline has exited.
type target struct {
	redirection     cmdline.Redirection
	stageIndex      int
	file, temporary *os.File
	original        fs.FileInfo
	isDeferred      bool
}

// targetSet tracks the targets of one pipeline.
type targetSet struct {
	command     *Command
	pipeline    cmdline.Pipeline
	targets     []*target
	backupBytes int64
}

// openOutput returns the file that a stage writes to. The caller closes it unless isTarget.
func (s *targetSet) openOutput(redirection cmdline.Redirection, stageIndex int) (output *os.File, isTarget bool, err error) {
	flag := os.O_WRONLY | os.O_CREATE
	if redirection.Operator.IsAppend() {
		flag |= os.O_APPEND
	}
	file, err := s.command.Files.Open(redirection.Path, flag, 0o666)
	if err != nil {
		return nil, false, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, false, err
	}
	for _, earlier := range s.targets {
		if earlier.isDeferred && os.SameFile(earlier.original, info) {
			file.Close()
			return earlier.temporary, true, nil
		}
	}
	if redirection.Operator.IsAppend() || !info.Mode().IsRegular() {
		return file, false, nil
	}
	if info.Size() == 0 {
		_ = file.Truncate(0) // It only updates the modification time, as O_TRUNC does.
		return file, false, nil
	}
	output, err = s.addTarget(&target{redirection: redirection, stageIndex: stageIndex, file: file, original: info})
	if err != nil {
		file.Close()
		return nil, false, fmt.Errorf("%s was left unchanged: %w", redirection.Path, err)
	}
	return output, true, nil
}

func (s *targetSet) addTarget(t *target) (output *os.File, err error) {
	t.temporary, err = s.command.Files.CreateUnlinked(t.redirection.Path)
	if err != nil {
		return nil, fmt.Errorf("creating a temporary file: %w", err)
	}
	t.isDeferred = s.isReadByPipeline(t.original) || !s.tryBackup(t)
	output = t.file
	if t.isDeferred {
		output = t.temporary
	}
	_, err = output.Seek(0, io.SeekStart)
	if err == nil {
		err = output.Truncate(0)
	}
	if err != nil {
		t.temporary.Close()
		return nil, err
	}
	s.targets = append(s.targets, t)
	return output, nil
}

// isReadByPipeline reports whether an argument, an option's value or an input redirection names the file.
func (s *targetSet) isReadByPipeline(file fs.FileInfo) bool {
	isSameFile := func(path string) bool {
		info, err := os.Stat(paths.JoinUncleaned(s.command.Directory, path))
		return err == nil && os.SameFile(info, file)
	}
	isArgumentSameFile := func(argument string) bool {
		_, value, hasValue := strings.Cut(argument, "=")
		return isSameFile(argument) || hasValue && isSameFile(value)
	}
	isInputSameFile := func(redirection cmdline.Redirection) bool {
		return redirection.Operator == cmdline.Input && isSameFile(redirection.Path)
	}
	return slices.ContainsFunc(s.pipeline.Stages, func(stage cmdline.Stage) bool {
		return slices.ContainsFunc(stage.Args[1:], isArgumentSameFile) ||
			slices.ContainsFunc(stage.Redirections, isInputSameFile)
	})
}

// tryBackup copies t.file to t.temporary. It returns false if the file is too large or unreadable, or the disk is full.
func (s *targetSet) tryBackup(t *target) bool {
	size := t.original.Size()
	if size > maxBackupBytes-s.backupBytes {
		return false
	}
	s.backupBytes += size
	source, err := s.command.Files.Open(t.redirection.Path, os.O_RDONLY, 0)
	if err != nil {
		return false
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil || !os.SameFile(info, t.original) {
		return false
	}
	_, err = io.CopyN(t.temporary, source, size)
	return err == nil
}

// finalize writes the final content of every target after the stages have exited. It returns the redirections whose
// files keep their old content.
func (s *targetSet) finalize(hasStageFailed []bool) (preserved []cmdline.Redirection, err error) {
	for _, t := range s.targets {
		isPreserved, targetErr := t.finalize(hasStageFailed[t.stageIndex], s.command.MaxDeferredBytes)
		targetErr = errors.Join(targetErr, t.file.Close())
		t.temporary.Close()
		if targetErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", t.redirection.Path, targetErr))
		} else if isPreserved {
			preserved = append(preserved, t.redirection)
		}
	}
	return preserved, err
}

func (t *target) finalize(hasStageFailed bool, maxDeferredBytes int64) (isPreserved bool, err error) {
	current, err := t.file.Stat()
	if err != nil {
		return false, err
	}
	temporary, err := t.temporary.Stat()
	if err != nil {
		return false, err
	}
	if !t.isDeferred {
		if !hasStageFailed || current.Size() > 0 {
			return false, nil
		}
		return true, t.restoreBackup(temporary.Size())
	}
	isModified := current.Size() != t.original.Size() || !current.ModTime().Equal(t.original.ModTime())
	switch {
	case temporary.Size() == 0 && isModified: // The stage wrote to the file by name, as in `sort -o f g > f`.
		return false, nil
	case temporary.Size() == 0 && hasStageFailed:
		return true, nil
	case temporary.Size() > maxDeferredBytes: // A sparse file evades the disk limit, and its copy is not sparse.
		return false, fmt.Errorf("left unchanged, because the output is over the disk limit of %d bytes", maxDeferredBytes)
	}
	return false, t.copyFromTemporary(temporary.Size())
}

// restoreBackup restores the modification time too, or make would consider the file up to date.
func (t *target) restoreBackup(size int64) error {
	err := t.copyFromTemporary(size)
	if err != nil {
		return fmt.Errorf("restoring the previous content: %w", err)
	}
	// A command may have replaced the path with a symlink.
	path := fmt.Sprint("/dev/fd/", t.file.Fd())
	if runtime.GOOS == "windows" {
		path = t.file.Name()
	}
	_ = os.Chtimes(path, time.Time{}, t.original.ModTime()) // It fails unless this process owns the file.
	return nil
}

// copyFromTemporary truncates last, so that the copy reuses the file's blocks.
func (t *target) copyFromTemporary(size int64) error {
	for _, file := range []*os.File{t.file, t.temporary} {
		_, err := file.Seek(0, io.SeekStart)
		if err != nil {
			return err
		}
	}
	_, err := io.CopyN(t.file, t.temporary, size)
	if err != nil {
		return err
	}
	return t.file.Truncate(size)
}
