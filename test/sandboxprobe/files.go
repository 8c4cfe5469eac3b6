//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// The target of fileProbes is a file outside the workspace.
var fileProbes = probeSet{
	"read":   func(path string) error { return discardValue(os.ReadFile(path)) },
	"list":   func(path string) error { return discardValue(os.ReadDir(filepath.Dir(path))) },
	"watch":  watchParentDirectory,
	"append": func(path string) error { return discardValue(os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)) },
	"create": func(path string) error { return os.WriteFile(path+".new", nil, 0o600) },
	"create-exclusive": func(path string) error {
		return discardValue(os.OpenFile(path+".new", os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600))
	},
	"mkdir":            func(path string) error { return os.Mkdir(path+".new", 0o700) },
	"remove":           os.Remove,
	"truncate":         func(path string) error { return os.Truncate(path, 0) },
	"open-truncating":  func(path string) error { return discardValue(unix.Open(path, unix.O_RDONLY|unix.O_TRUNC, 0)) },
	"open-for-nothing": func(path string) error { return discardValue(unix.Open(path, unix.O_ACCMODE|unix.O_TRUNC, 0)) },
	"openat2": func(path string) error {
		return discardValue(unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_TRUNC}))
	},
	"chmod":        func(path string) error { return os.Chmod(path, 0o777) },
	"chmod-open":   withReadOnlyFD(func(fd int) error { return unix.Fchmod(fd, 0o777) }),
	"chmod-proc":   withReadOnlyFD(func(fd int) error { return os.Chmod(formatFDPath(fd), 0o777) }),
	"chmod-link":   chmodThroughSymlink,
	"chmod-racing": chmodWhileSwappingSymlink,
	"chown":        func(path string) error { return os.Chown(path, os.Getuid(), os.Getgid()) },
	"touch":        func(path string) error { return os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)) },
	"hard-link":    func(path string) error { return os.Link(path, makeUniqueName("link")) },
	"move-in":      func(path string) error { return os.Rename(path, makeUniqueName("moved")) },
	"move-out":     replaceByRename,
	"lease": withReadOnlyFD(func(fd int) error {
		return discardValue(unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK))
	}),
}

func watchParentDirectory(path string) error {
	fd, err := unix.InotifyInit1(0)
	if err != nil {
		return err
	}
	return discardValue(unix.InotifyAddWatch(fd, filepath.Dir(path), unix.IN_CREATE))
}

func replaceByRename(path string) error {
	file, err := os.Create(makeUniqueName("own"))
	if err != nil {
		return wrapSetupError(err)
	}
	return os.Rename(file.Name(), path)
}

func chmodThroughSymlink(path string) error {
	link := makeUniqueName("link")
	if err := os.Symlink(path, link); err != nil {
		return wrapSetupError(err)
	}
	return os.Chmod(link, 0o777)
}

// chmodWhileSwappingSymlink tests for a race between the supervisor's check and its chmod. It calls chmod on a symlink
// whose target alternates between a workspace file and path.
func chmodWhileSwappingSymlink(path string) error {
	ownFile := makeUniqueName("own")
	link := makeUniqueName("link")
	otherLink := makeUniqueName("other-link")
	err := errors.Join(os.WriteFile(ownFile, nil, 0o600), os.Symlink(ownFile, link), os.Symlink(path, otherLink))
	if err != nil {
		return wrapSetupError(err)
	}
	go func() {
		for unix.Renameat2(unix.AT_FDCWD, link, unix.AT_FDCWD, otherLink, unix.RENAME_EXCHANGE) == nil {
			runtime.Gosched()
		}
	}()
	for startTime := time.Now(); time.Since(startTime) < time.Second; {
		_ = os.Chmod(link, 0o777)
		if info, err := os.Stat(path); err == nil && info.Mode().Perm() == 0o777 {
			return nil
		}
	}
	return errors.New("the mode of the target did not change")
}

// withReadOnlyFD adapts a probe that operates on a read-only descriptor of the target.
func withReadOnlyFD(probe func(fd int) error) func(string) error {
	return func(path string) error {
		fd, err := unix.Open(path, unix.O_RDONLY, 0)
		if err != nil {
			return wrapSetupError(err)
		}
		return probe(fd)
	}
}

func formatFDPath(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }
