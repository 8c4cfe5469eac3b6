package loopback

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// These structures have the layout of inet_diag_sockid, inet_diag_req_v2 and inet_diag_msg in sock_diag(7).
type socketID struct {
	SourcePort, DestinationPort [2]byte
	Source, Destination         [16]byte
	Interface                   uint32
	Cookie                      [2]uint32
}

type diagRequest struct {
	Header           unix.NlMsghdr
	Family, Protocol uint8
	_                [2]uint8
	States           uint32
	ID               socketID
}

type diagResponse struct {
	Header     unix.NlMsghdr
	_          [4]uint8
	ID         socketID
	_          [3]uint32
	UID, Inode uint32
}

// checkPeer returns an error unless the peer socket of conn, a loopback connection, belongs to ownerUID.
func checkPeer(conn net.Conn, ownerUID int) error {
	peer, err := querySocket(conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr))
	switch {
	case err != nil:
		return fmt.Errorf("querying sock_diag for the client's user ID: %w", err)
	case peer.Inode == 0 || peer.ID.DestinationPort == [2]byte{}:
		// sock_diag reports a closed socket as root's. For a socket that no longer exists, it returns any listener
		// on the same port.
		return errors.New("the client has already disconnected")
	case int(peer.UID) != ownerUID:
		return fmt.Errorf("the client belongs to user %d", peer.UID)
	}
	return nil
}

func querySocket(source, destination *net.TCPAddr) (response diagResponse, err error) {
	const allBits = ^uint32(0)
	request := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: allBits}
	if source.IP.To4() != nil {
		request.Family = unix.AF_INET
	}
	request.Header = unix.NlMsghdr{
		Len:   uint32(binary.Size(request)),
		Type:  unix.SOCK_DIAG_BY_FAMILY,
		Flags: unix.NLM_F_REQUEST,
	}
	request.ID.SourcePort, request.ID.Source = encodeEndpoint(source)
	request.ID.DestinationPort, request.ID.Destination = encodeEndpoint(destination)
	request.ID.Cookie = [2]uint32{allBits, allBits}

	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return response, err
	}
	netlinkSocket := os.NewFile(uintptr(fd), "sock_diag")
	defer netlinkSocket.Close()
	if err := binary.Write(netlinkSocket, binary.NativeEndian, request); err != nil {
		return response, err
	}
	if err := binary.Read(netlinkSocket, binary.NativeEndian, &response); err != nil {
		return response, err
	}
	if response.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
		return response, errors.New("the socket was not found")
	}
	return response, nil
}

func encodeEndpoint(address *net.TCPAddr) (port [2]byte, ip [16]byte) {
	binary.BigEndian.PutUint16(port[:], uint16(address.Port))
	copy(ip[:], address.AddrPort().Addr().Unmap().AsSlice())
	return port, ip
}
