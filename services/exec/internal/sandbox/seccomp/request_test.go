//go:build linux

package seccomp

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestNewResponse_MapsErrorToErrno(t *testing.T) {
	for err, expected := range map[error]Response{
		nil:         {},
		ErrContinue: {Continue: true},
		unix.EPERM:  {Errno: unix.EPERM},
		&fs.PathError{Op: "open", Err: unix.ENOENT}: {Errno: unix.ENOENT},
		fmt.Errorf("denied: %w", fs.ErrPermission):  {Errno: unix.EACCES},
		errors.New("no errno"):                      {Errno: unix.EPERM},
	} {
		if response := NewResponse(err); response != expected {
			t.Errorf("NewResponse(%v) = %+v, expected %+v", err, response, expected)
		}
	}
}

func TestIntArg_SignExtendsLow32Bits(t *testing.T) {
	request := Request{Args: [6]uint64{1: 0x1234_ffff_ff9c}}
	if value := request.IntArg(1); value != unix.AT_FDCWD {
		t.Errorf("IntArg = %d, expected AT_FDCWD", value)
	}
}

func TestKernelStructs_HaveKernelSizes(t *testing.T) {
	sizes := [3]uintptr{unsafe.Sizeof(Notification{}), unsafe.Sizeof(rawResponse{}), unsafe.Sizeof(addFDRequest{})}
	if expected := [3]uintptr{80, 24, 24}; sizes != expected {
		t.Errorf("sizes = %v, expected %v", sizes, expected)
	}
}
