//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/procfs"
)

// accountedFileSystems add a process's file writes, and nothing else, to its
// write_bytes. On others, such as tmpfs and FUSE, only wchar counts them, and it
// includes writes to pipes and sockets.
var accountedFileSystems = []int64{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
	unix.OVERLAYFS_SUPER_MAGIC, unix.NFS_SUPER_MAGIC,
}

// isUnaccounted reports whether write_bytes may omit writes below directory.
func isUnaccounted(directory string) bool {
	var fsInfo unix.Statfs_t
	return unix.Statfs(directory, &fsInfo) == nil && !slices.Contains(accountedFileSystems, fsInfo.Type)
}

// diskUsage estimates the disk space that a call has used, as the smaller of
// two upper bounds: the growth of the file systems, which includes other
// processes' files, and the call's writes, which include overwritten data.
type diskUsage struct {
	sandbox *Sandbox
	// hasWritableFile is set once the call may have a file open for writing. Until
	// then, its wchar is all pipe traffic. It is tracked only for unaccounted file systems.
	hasWritableFile atomic.Bool
	// These are the totals of the processes that the service has reaped.
	reapedWriteBytes, reapedWchar atomic.Int64

	maxFreeBytes map[unix.Fsid]int64 // guarded by the watchdog's mu
}

// recordOpen updates hasWritableFile for an openat of path that the supervisor received.
func (d *diskUsage) recordOpen(path string) {
	if !d.sandbox.hasUnaccountedWrites || d.hasWritableFile.Load() {
		return
	}
	// bash opens /dev/tty at start-up.
	if !slices.Contains(process.Devices, path) && path != "/dev/tty" {
		d.hasWritableFile.Store(true)
	}
}

// recordRedirections updates hasWritableFile for the output files in spec, which the service opened.
func (d *diskUsage) recordRedirections(spec process.Spec) {
	if !d.sandbox.hasUnaccountedWrites {
		return
	}
	for _, file := range []*os.File{spec.Stdout, spec.Stderr} {
		info, err := file.Stat()
		if err != nil || info.Mode().IsRegular() {
			d.hasWritableFile.Store(true)
		}
	}
}

// reapProcess calls wait4, and records what the process wrote. Its rusage has no
// wchar, and only root may open the io file of a zombie. But reaping adds its
// counters to the service's own.
func (d *diskUsage) reapProcess(pid, options int) (status syscall.WaitStatus, reapedPID int) {
	shouldCountWchar := d.hasWritableFile.Load()
	var wcharBefore int64
	if shouldCountWchar {
		wcharBefore = procfs.ReadSelfIO().IntField("wchar")
	}
	var usage syscall.Rusage
	reapedPID, _ = syscall.Wait4(pid, &status, options, &usage)
	d.reapedWriteBytes.Add(usage.Oublock * 512)
	if shouldCountWchar && reapedPID > 0 {
		d.reapedWchar.Add(procfs.ReadSelfIO().IntField("wchar") - wcharBefore)
	}
	return status, reapedPID
}

// isOverLimit reports whether the call exceeds Limits.DiskBytes. threadIDs has one live thread of each process.
func (d *diskUsage) isOverLimit(threadIDs []int) (bool, error) {
	limit := d.sandbox.limits.DiskBytes
	accountedGrowth, unaccountedGrowth, err := d.measureGrowth()
	if err != nil || accountedGrowth+unaccountedGrowth <= limit {
		return false, err
	}
	writeBytes := d.reapedWriteBytes.Load()
	wchar := d.reapedWchar.Load()
	for _, threadID := range threadIDs {
		counters, err := procfs.ReadFile(threadID, "io")
		if err != nil {
			return false, err
		}
		writeBytes += counters.IntField("write_bytes")
		wchar += counters.IntField("wchar")
	}
	if !d.hasWritableFile.Load() {
		wchar = 0
	}
	// Only write_bytes counts writes through mmap.
	return min(accountedGrowth, writeBytes)+min(unaccountedGrowth, max(wchar, writeBytes)) > limit, nil
}

// measureGrowth returns how much the used space of the writable file systems has grown during the call.
func (d *diskUsage) measureGrowth() (accountedBytes, unaccountedBytes int64, err error) {
	if d.maxFreeBytes == nil {
		d.maxFreeBytes = map[unix.Fsid]int64{}
	}
	seen := map[unix.Fsid]bool{}
	for _, path := range d.sandbox.rules.Write {
		var fsInfo unix.Statfs_t
		err := unix.Statfs(path, &fsInfo)
		if errors.Is(err, unix.ENOENT) {
			continue // No file can be created in a deleted directory.
		}
		if err != nil {
			return 0, 0, fmt.Errorf("statfs %s: %w", path, err)
		}
		if seen[fsInfo.Fsid] {
			continue
		}
		seen[fsInfo.Fsid] = true
		freeBytes := int64(fsInfo.Bfree) * fsInfo.Frsize
		d.maxFreeBytes[fsInfo.Fsid] = max(d.maxFreeBytes[fsInfo.Fsid], freeBytes)
		growth := d.maxFreeBytes[fsInfo.Fsid] - freeBytes
		if slices.Contains(accountedFileSystems, fsInfo.Type) {
			accountedBytes += growth
		} else {
			unaccountedBytes += growth
		}
	}
	return accountedBytes, unaccountedBytes, nil
}
