//go:build linux

package seccomp

import (
	"bytes"
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// ReadMemory copies the target's memory at address to buffer, up to the first unmapped page.
func (r *Request) ReadMemory(address uint64, buffer []byte) (byteCount int, err error) {
	local := []unix.Iovec{{Base: &buffer[0]}}
	local[0].SetLen(len(buffer))
	remote := []unix.RemoteIovec{{Base: uintptr(address), Len: len(buffer)}}
	byteCount, err = unix.ProcessVMReadv(int(r.ThreadID), local, remote, 0)
	if err == unix.EPERM || err == unix.ENOSYS {
		return r.readMemoryFile(address, buffer)
	}
	return byteCount, err
}

// readMemoryFile reads /proc/TID/mem. It is the slower fallback for a container whose seccomp profile denies
// process_vm_readv, as the default profile of containerd 1.6 does.
func (r *Request) readMemoryFile(address uint64, buffer []byte) (byteCount int, err error) {
	fd, err := r.openMemoryFile(unix.O_RDONLY)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	byteCount, err = unix.Pread(fd, buffer, int64(address))
	if errors.Is(err, unix.EIO) || errors.Is(err, unix.EINVAL) {
		return 0, unix.EFAULT
	}
	return byteCount, err
}

// WriteMemory copies each value of dataByAddress to the target's memory. An open /proc/TID/mem stays bound to one
// address space, so one IsIDValid check after the open rules out a write to a process that has reused ThreadID.
func (r *Request) WriteMemory(dataByAddress map[uint64][]byte) error {
	fd, err := r.openMemoryFile(unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if !r.IsIDValid() {
		return unix.EINTR
	}
	for address, data := range dataByAddress {
		if byteCount, _ := unix.Pwrite(fd, data, int64(address)); byteCount != len(data) {
			return unix.EFAULT
		}
	}
	return nil
}

func (r *Request) openMemoryFile(accessMode int) (fd int, err error) {
	return unix.Open("/proc/"+strconv.Itoa(int(r.ThreadID))+"/mem", accessMode|unix.O_CLOEXEC, 0)
}

// ReadPath copies the C string at address from the target. The supervisor checks and uses only the copy, so the
// target cannot affect the result by modifying the original.
func (r *Request) ReadPath(address uint64) (string, error) {
	var buffer [unix.PathMax]byte
	byteCount, err := r.ReadMemory(address, buffer[:])
	if err != nil {
		return "", err
	}
	path, _, isTerminated := bytes.Cut(buffer[:byteCount], []byte{0})
	if !isTerminated {
		return "", unix.ENAMETOOLONG
	}
	return string(path), nil
}
