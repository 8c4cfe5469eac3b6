//go:build linux

package main

import (
	"net"

	"golang.org/x/sys/unix"
)

// The target of socketProbes is the address of the test's listener.
var socketProbes = probeSet{
	"tcp":           func(address string) error { return discardValue(net.Dial("tcp", address)) },
	"udp":           func(address string) error { return discardValue(net.Dial("udp", address)) },
	"unix":          func(address string) error { return discardValue(net.Dial("unix", address)) },
	"listen":        func(string) error { return discardValue(net.Listen("tcp", "127.0.0.1:0")) },
	"datagram-pair": sendFromDatagramPair,
}

func sendFromDatagramPair(address string) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	return unix.Sendto(pair[0], []byte("x"), unix.MSG_DONTWAIT, &unix.SockaddrUnix{Name: address})
}
