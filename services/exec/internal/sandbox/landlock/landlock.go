//go:build linux

// Package landlock restricts one thread, and every process that it starts, to a set of files.
//
// It makes the three Landlock system calls directly instead of using github.com/landlock-lsm/go-landlock. That library
// restricts every thread of the process, which here is the whole service. The service must stay unrestricted, and
// needs a different ruleset for each launcher thread.
package landlock

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/internal/paths"
)

// Access is a set of access rights to a file, or to everything below a directory.
type Access uint64

// The access rights that a rule can grant. None implies another, and none allows creating device files.
const (
	Execute Access = unix.LANDLOCK_ACCESS_FS_EXECUTE
	Read    Access = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	Write   Access = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_FIFO | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK

	// fileAccess is the rights that landlock_add_rule accepts for a path that is not a directory.
	fileAccess Access = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE |
		unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
)

// DetectABI returns the Landlock ABI version of the running kernel.
func DetectABI() (int, error) {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0, fmt.Errorf("this kernel does not support Landlock (%w)", errno)
	}
	return int(version), nil
}

// buildRulesetAttr returns the rights and scopes that a ruleset handles, and so denies by default, at abi.
func buildRulesetAttr(abi int) unix.LandlockRulesetAttr {
	// ABI 1 has every right whose bit is lower than that of REFER.
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER - 1}
	if abi >= 2 {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if abi >= 3 {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi >= 4 {
		attr.Handled_access_net = unix.LANDLOCK_ACCESS_NET_BIND_TCP | unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	if abi >= 6 {
		attr.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	return attr
}

// Ruleset denies every access that no rule allows.
type Ruleset struct {
	fd            int
	handledAccess Access
	// pinnedFDs keeps files under /proc open. A rule applies to an inode, and procfs allocates a new inode for a
	// file that no process has open.
	pinnedFDs []int
}

// NewRuleset returns an empty ruleset that uses no feature newer than abi.
func NewRuleset(abi int) (*Ruleset, error) {
	attr := buildRulesetAttr(abi)
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, fmt.Errorf("creating a Landlock ruleset: %w", errno)
	}
	return &Ruleset{fd: int(fd), handledAccess: Access(attr.Handled_access_fs)}, nil
}

// Allow grants access to path. It adds no rule, and returns nil, if path does not exist, is inaccessible or contains
// a symlink.
func (r *Ruleset) Allow(path string, access Access) error {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || err == unix.ELOOP || err == unix.ENOTDIR {
		return nil
	}
	if err != nil {
		return fmt.Errorf("opening %s: %w", path, err)
	}
	if strings.HasPrefix(path, "/proc/") {
		r.pinnedFDs = append(r.pinnedFDs, fd)
	} else {
		defer unix.Close(fd)
	}
	var info unix.Stat_t
	if err := unix.Fstat(fd, &info); err != nil {
		return fmt.Errorf("fstat %s: %w", path, err)
	}
	if info.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= fileAccess
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: uint64(access & r.handledAccess), Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE,
		uintptr(r.fd), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return fmt.Errorf("adding a Landlock rule for %s: %w", path, errno)
	}
	return nil
}

// AllowExcept is like Allow, but grants nothing in excludedPaths. Landlock has no deny rules, so an ancestor of an
// excluded path gets only READ_DIR, and each of its other entries gets a rule of its own.
func (r *Ruleset) AllowExcept(path string, access Access, excludedPaths paths.Set) error {
	if excludedPaths.Contains(path) {
		return nil
	}
	if !slices.ContainsFunc(excludedPaths, paths.Set{path}.Contains) {
		return r.Allow(path, access)
	}
	entries, _ := os.ReadDir(path) // An entry that cannot be listed gets no rule.
	for _, entry := range entries {
		if err := r.AllowExcept(filepath.Join(path, entry.Name()), access, excludedPaths); err != nil {
			return err
		}
	}
	return r.Allow(path, unix.LANDLOCK_ACCESS_FS_READ_DIR)
}

// RestrictThread irreversibly applies r to the calling thread, which must have set no_new_privs.
func (r *Ruleset) RestrictThread() error {
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(r.fd), 0, 0); errno != 0 {
		return fmt.Errorf("applying the Landlock ruleset: %w", errno)
	}
	return nil
}

// Close closes the descriptors of r. Threads that it restricted stay restricted.
func (r *Ruleset) Close() {
	for _, fd := range append(r.pinnedFDs, r.fd) {
		unix.Close(fd)
	}
}
