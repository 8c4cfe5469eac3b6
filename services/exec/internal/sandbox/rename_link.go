//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/protect"
)

// rename emulates renameat2. The filter delegates it at ABI 1, where Landlock denies every rename between directories,
// and when Rules.Guard is set.
func (r *syscallRequest) rename(flags uint) error {
	if flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0 {
		return unix.EINVAL
	}
	oldDirectory, oldName := r.readPathArgs(0, 0).split()
	newDirectory, newName := r.readPathArgs(2, 0).split()
	r.rules.Guard.Lock()
	defer r.rules.Guard.Unlock()
	return r.withWritableFile(process.Write, oldDirectory, func(oldParent pinnedFile) error {
		return r.withWritableFile(process.Write, newDirectory, func(newParent pinnedFile) error {
			return r.renameEntry(directoryEntry{oldParent, oldName}, directoryEntry{newParent, newName}, flags)
		})
	})
}

func (r *syscallRequest) renameEntry(source, destination directoryEntry, flags uint) error {
	guard := r.rules.Guard
	if source.isDotEntry() || destination.isDotEntry() {
		return unix.EBUSY // The kernel returns the same. The guard must not authorize a parent directory.
	}
	if guard != nil && flags&unix.RENAME_NOREPLACE != 0 && destination.exists() {
		return unix.EEXIST
	}
	err := guard.AuthorizeMove(source.path(), destination.path())
	if flags&unix.RENAME_EXCHANGE != 0 {
		err = errors.Join(err, guard.AuthorizeMove(destination.path(), source.path()))
	} else if protect.NeedsValidation(err) {
		// The command may still have the source open, so its inode must not become the destination.
		if err := guard.InstallCopy(source.path(), destination.path()); err != nil {
			return err
		}
		return unix.Unlinkat(source.parent.fd, source.name, 0)
	}
	if err != nil {
		return err
	}
	return unix.Renameat2(source.parent.fd, source.name, destination.parent.fd, destination.name, flags)
}

// handleLinkat requires the source to be in Rules.Write, because a hard link in the workspace would make it writable.
func handleLinkat(r *syscallRequest) error {
	sourceRef := r.readPathArgs(0, r.Args[4]&unix.AT_EMPTY_PATH)
	sourceRef.noFollow = r.Args[4]&unix.AT_SYMLINK_FOLLOW == 0
	destinationDirectory, name := r.readPathArgs(2, 0).split()
	r.rules.Guard.Lock()
	defer r.rules.Guard.Unlock()
	return r.withWritableFile(process.Write, destinationDirectory, func(parent pinnedFile) error {
		return r.withWritableFile(process.HardLink, sourceRef, func(source pinnedFile) error {
			return r.linkEntry(source, directoryEntry{parent, name})
		})
	})
}

func (r *syscallRequest) linkEntry(source pinnedFile, destination directoryEntry) error {
	if guard := r.rules.Guard; guard != nil {
		if destination.exists() {
			return unix.EEXIST
		}
		if err := guard.AuthorizeLinkSource(source.path); err != nil {
			return err
		}
		var info unix.Stat_t
		operation := protect.MakeNode
		if unix.Fstat(source.fd, &info) == nil && info.Mode&unix.S_IFMT == unix.S_IFREG {
			operation = protect.WriteFile
		}
		err := guard.Authorize(operation, destination.path())
		if protect.NeedsValidation(err) {
			return guard.InstallCopy(source.path, destination.path())
		}
		if err != nil {
			return err
		}
	}
	return unix.Linkat(selfFDDirectory, strconv.Itoa(source.fd), destination.parent.fd, destination.name, unix.AT_SYMLINK_FOLLOW)
}
