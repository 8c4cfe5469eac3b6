package loopback

import (
	"net"
	"os"
	"testing"
)

func TestCheckPeer_AcceptsOnlyConnectedOwner(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	if err := checkPeer(conn, os.Geteuid()); err != nil {
		t.Errorf("the owner was rejected: %v", err)
	}
	if checkPeer(conn, os.Geteuid()+1) == nil {
		t.Error("another user was accepted")
	}
	// The data that a client sent stays readable after it disconnects.
	client.Close()
	if checkPeer(conn, 0) == nil {
		t.Error("a disconnected client was accepted as root")
	}
}
