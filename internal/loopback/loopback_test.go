package loopback

import "testing"

func TestIsHost_AcceptsOnlyLocalhostAndLoopbackAddresses(t *testing.T) {
	for hostPort, expected := range map[string]bool{
		"localhost": true, "LOCALHOST:80": true, "127.0.0.2:80": true, "[::1]:80": true,
		"": false, ":80": false, "0.0.0.0:80": false, "localhost.example.com": false, "127.0.0.1.example.com": false,
	} {
		if IsHost(hostPort) != expected {
			t.Errorf("IsHost(%q) is %v, expected %v", hostPort, !expected, expected)
		}
	}
}
