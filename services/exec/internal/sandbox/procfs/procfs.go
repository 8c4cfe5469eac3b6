//go:build linux

// Package procfs reads the state of processes from /proc for the sandbox's supervisor and watchdog.
package procfs

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// File is the content of a /proc file of "Name: value" lines, after a leading newline. It has no fields if its
// process has exited.
type File string

// ReadFileOrEmpty is like ReadFile, but returns a File without fields on any error.
func ReadFileOrEmpty(pid int, name string) File {
	file, _ := ReadFile(pid, name)
	return file
}

// ReadFile reads /proc/PID/NAME. It returns a File without fields, and no error, if the process has exited.
func ReadFile(pid int, name string) (File, error) {
	content, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
	if errors.Is(err, unix.EACCES) && name != "status" {
		// The files of an exiting process belong to root once it has released its memory.
		status, statusErr := ReadFile(pid, "status")
		if statusErr == nil && status.Field("VmRSS") == "" {
			err = nil
		}
	}
	return File("\n" + string(content)), ignoreExited(err)
}

// ignoreExited drops the errors that /proc returns for a process that has exited.
func ignoreExited(err error) error {
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH) {
		return nil
	}
	return err
}

// Field returns the first token of the value of name, or "". The kernel escapes newlines in a process's name, so a
// process cannot forge a field.
func (f File) Field(name string) string {
	_, rest, _ := strings.Cut(string(f), "\n"+name+":")
	for token := range strings.FieldsSeq(rest) {
		return token
	}
	return ""
}

// IntField returns the decimal value of name, or 0.
func (f File) IntField(name string) int64 {
	value, _ := strconv.ParseInt(f.Field(name), 10, 64)
	return value
}

// FindLiveThread returns a thread that represents the process pid, and its status file. That is the main thread
// unless it has exited, after which /proc/PID shows no memory.
func FindLiveThread(pid int) (threadID int, status File, err error) {
	status, err = ReadFile(pid, "status")
	if status.Field("VmRSS") != "" || status.IntField("Threads") <= 1 {
		return pid, status, err
	}
	threadIDs, err := ListIDs("/proc/" + strconv.Itoa(pid) + "/task")
	for _, threadID := range threadIDs {
		threadStatus, err := ReadFile(threadID, "status")
		if err != nil || threadStatus.Field("VmRSS") != "" {
			return threadID, threadStatus, err
		}
	}
	return pid, status, ignoreExited(err)
}

// ListIDs returns the numeric entries of a directory under /proc: process IDs, thread IDs or descriptors.
func ListIDs(directory string) (ids []int, err error) {
	file, err := os.Open(directory)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(0)
	for _, name := range names {
		if id, err := strconv.Atoi(name); err == nil {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// ReadLink returns the target of the symlink at path, which is relative to directoryFD.
func ReadLink(directoryFD int, path string) (string, error) {
	var buffer [unix.PathMax]byte
	byteCount, err := unix.Readlinkat(directoryFD, path, buffer[:])
	if err != nil {
		return "", err
	}
	return string(buffer[:byteCount]), nil
}

// selfIOFD is opened at start-up, because the open fails once the service has cleared PR_SET_DUMPABLE.
var selfIOFD, _ = unix.Open("/proc/self/io", unix.O_RDONLY|unix.O_CLOEXEC, 0)

// ReadSelfIO reads /proc/self/io.
func ReadSelfIO() File {
	var buffer [256]byte
	byteCount, _ := unix.Pread(selfIOFD, buffer[:], 0)
	return File("\n" + string(buffer[:max(byteCount, 0)]))
}
