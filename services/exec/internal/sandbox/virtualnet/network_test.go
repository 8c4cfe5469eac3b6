//go:build linux && (amd64 || arm64)

package virtualnet

import (
	"errors"
	"math"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/azshelter/azshelter/services/exec/internal/process"
	"github.com/azshelter/azshelter/services/exec/internal/sandbox/seccomp"
)

// fixture is a Network whose only process is the test.
type fixture struct {
	*Network
	t       *testing.T
	denials []process.Action
}

func newFixture(t *testing.T, allowLoopback bool) *fixture {
	f := &fixture{t: t}
	f.Network = New(Config{
		AllowLoopback: allowLoopback,
		ListPIDs:      func() ([]int, error) { return []int{os.Getpid()}, nil },
		RecordDenial:  func(action process.Action, _ string) { f.denials = append(f.denials, action) },
	})
	t.Cleanup(f.Close)
	return f
}

// addSocket registers a socket as CreateSocket does, but without a seccomp listener.
func (f *fixture) addSocket() *socket {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	var info unix.Stat_t
	if err := errors.Join(err, unix.Fstat(pair[0], &info)); err != nil {
		f.t.Fatal(err)
	}
	s := &socket{inode: info.Ino, localFD: pair[0], peerFD: pair[1], procFDPath: "/proc/self/fd/" + strconv.Itoa(pair[0])}
	f.socketsByInode[s.inode] = s
	f.openFDCount += len(pair)
	return s
}

func TestAssignAddress_DetectsConflictsWithinAddressFamily(t *testing.T) {
	for _, test := range []struct {
		first, second string
		expected      error
	}{
		{"127.0.0.1:80", "127.0.0.1:80", unix.EADDRINUSE},
		{"0.0.0.0:80", "127.0.0.1:80", unix.EADDRINUSE},
		{"[::1]:80", "[::]:80", unix.EADDRINUSE},
		{"127.0.0.1:80", "127.0.0.2:80", nil},
		{"127.0.0.1:80", "127.0.0.1:81", nil},
		{"127.0.0.1:0", "127.0.0.1:0", nil},
		{"0.0.0.0:80", "[::]:80", nil},
	} {
		f := newFixture(t, true)
		if err := f.assignAddress(f.addSocket(), netip.MustParseAddrPort(test.first)); err != nil {
			t.Fatal(err)
		}
		if err := f.assignAddress(f.addSocket(), netip.MustParseAddrPort(test.second)); !errors.Is(err, test.expected) {
			t.Errorf("%s after %s: err = %v, expected %v", test.second, test.first, err, test.expected)
		}
	}
}

func TestAssignAddress_ReusesAddressOfClosedSocket(t *testing.T) {
	f := newFixture(t, true)
	address := netip.MustParseAddrPort("127.0.0.1:80")
	closed := f.addSocket()
	if err := f.assignAddress(closed, address); err != nil {
		t.Fatal(err)
	}
	f.closeFD(&closed.localFD)
	if err := f.assignAddress(f.addSocket(), address); err != nil || f.openFDCount != 2 {
		t.Errorf("err = %v, openFDCount = %d, expected nil and 2", err, f.openFDCount)
	}
}

func TestAllocatePort_WrapsAroundAndSkipsBoundPorts(t *testing.T) {
	f := newFixture(t, true)
	f.lastPort = math.MaxUint16
	f.socketsByPort[minEphemeralPort] = []*socket{f.addSocket()}
	if port := f.allocatePort(); port != minEphemeralPort+1 {
		t.Errorf("port = %d, expected %d", port, minEphemeralPort+1)
	}
}

func TestHandleSyscall_DeniesListenWithoutAllowLoopback(t *testing.T) {
	f := newFixture(t, false)
	err := f.HandleSyscall(&seccomp.Request{Number: unix.SYS_LISTEN}, f.addSocket().inode)
	if !errors.Is(err, unix.EACCES) || !slices.Equal(f.denials, []process.Action{process.Listen}) {
		t.Errorf("err = %v, denials = %v, expected EACCES and one Listen denial", err, f.denials)
	}
}

func TestHandleSyscall_ReturnsErrUnknownSocket(t *testing.T) {
	err := newFixture(t, true).HandleSyscall(&seccomp.Request{Number: unix.SYS_LISTEN}, 1)
	if !errors.Is(err, ErrUnknownSocket) {
		t.Errorf("err = %v, expected ErrUnknownSocket", err)
	}
}

func TestCreateSocket_FailsForUDPAndAfterClose(t *testing.T) {
	f := newFixture(t, true)
	if err := f.CreateSocket(&seccomp.Request{Args: [6]uint64{unix.AF_INET, unix.SOCK_DGRAM}}); !errors.Is(err, unix.EACCES) {
		t.Errorf("UDP: err = %v, expected EACCES", err)
	}
	f.Close()
	if err := f.CreateSocket(&seccomp.Request{Args: [6]uint64{unix.AF_INET, unix.SOCK_STREAM}}); !errors.Is(err, unix.ENFILE) {
		t.Errorf("after Close: err = %v, expected ENFILE", err)
	}
}
