//go:build linux && (amd64 || arm64)

package sandbox

import (
	"encoding/binary"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/protect"
)

// Landlock does not check chmod, chown or utimensat, nor truncate before ABI 3. The supervisor emulates them.

const setIDBits = unix.S_ISUID | unix.S_ISGID

func (r *syscallRequest) chmod(ref pathRef, mode uint64) error {
	err := r.modifyFile(protect.ChangeMetadata, ref, func(file pinnedFile) error {
		// Another user could run such a file with the service's identity. On a directory, S_ISGID only selects a group.
		if mode&setIDBits != 0 && !isDirectory(file) {
			mode &^= setIDBits
		}
		isRevokingRead := mode&unix.S_IRUSR == 0 || mode&unix.S_IXUSR == 0 && r.rules.Guard != nil && isDirectory(file)
		if isRevokingRead {
			if err := r.rules.Guard.Check(protect.RevokeRead, file.path); err != nil {
				return err
			}
		}
		return unix.Fchmodat(selfFDDirectory, strconv.Itoa(file.fd), uint32(mode), 0)
	})
	if protect.IsDenied(err) && r.hasMode(ref, uint32(mode)) {
		return nil // chmod -R must not fail on a protected file that it would not change.
	}
	return err
}

func (r *syscallRequest) hasMode(ref pathRef, mode uint32) bool {
	file, err := r.pinFile(ref)
	if err != nil {
		return false
	}
	defer file.close()
	var info unix.Stat_t
	return unix.Fstat(file.fd, &info) == nil && info.Mode&^unix.S_IFMT == mode&^unix.S_IFMT
}

func isDirectory(file pinnedFile) bool {
	var info unix.Stat_t
	return unix.Fstat(file.fd, &info) == nil && info.Mode&unix.S_IFMT == unix.S_IFDIR
}

func (r *syscallRequest) chown(ref pathRef, uid, gid int) error {
	return r.modifyFile(protect.ChangeMetadata, ref, func(file pinnedFile) error {
		return unix.Fchownat(file.fd, "", uid, gid, unix.AT_EMPTY_PATH)
	})
}

func handleTruncate(r *syscallRequest) error {
	return r.modifyFile(protect.WriteFile, r.readPathRef(unix.AT_FDCWD, r.Args[0], 0), func(file pinnedFile) error {
		return unix.Truncate(file.procPath(), int64(r.Args[1]))
	})
}

func handleUtimensat(r *syscallRequest) error {
	ref := r.parseFDArg(0)
	if r.Args[1] != 0 {
		ref = r.readPathArgs(0, r.Args[3])
	}
	var times []unix.Timespec // nil means the current time.
	if r.Args[2] != 0 {
		var raw [32]byte
		if byteCount, _ := r.ReadMemory(r.Args[2], raw[:]); byteCount != len(raw) {
			return unix.EFAULT
		}
		getInt64 := func(index int) int64 { return int64(binary.NativeEndian.Uint64(raw[8*index:])) }
		times = []unix.Timespec{{Sec: getInt64(0), Nsec: getInt64(1)}, {Sec: getInt64(2), Nsec: getInt64(3)}}
	}
	return r.modifyFile(protect.ChangeMetadata, ref, func(file pinnedFile) error {
		return unix.UtimesNanoAt(file.fd, "", times, unix.AT_EMPTY_PATH)
	})
}

// modifyFile calls modify if ref is in Rules.Write and the guard allows operation on it.
func (r *syscallRequest) modifyFile(operation protect.Operation, ref pathRef, modify func(pinnedFile) error) error {
	r.rules.Guard.Lock()
	defer r.rules.Guard.Unlock()
	return r.withWritableFile(process.Write, ref, func(file pinnedFile) error {
		if err := r.rules.Guard.Check(operation, file.path); err != nil {
			return err
		}
		return modify(file)
	})
}
