//go:build !linux

package loopback

import "net"

// checkPeer accepts every user, because only Linux reports the owner of a TCP peer socket.
func checkPeer(net.Conn, int) error { return nil }
