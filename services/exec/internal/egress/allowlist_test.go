package egress

import (
	"net/netip"
	"testing"
)

func TestIsHostAllowed_MatchesOnlyListedHostsAndPorts(t *testing.T) {
	allowed := parseAllowlist([]string{
		"Code.example", "*.files.example", "plain.example:80", "192.0.2.7", "[2001:db8::7]:8443", "*.2.8", "bad.example:70000",
	})
	for text, expected := range map[string]bool{
		"code.example:443":                 true,
		"CODE.example.:443":                true,
		"code.example:22":                  false,
		"a.code.example:443":               false,
		"xcode.example:443":                false,
		"a.files.example:443":              true,
		"a.b.files.example:443":            true,
		"files.example:443":                false,
		"xfiles.example:443":               false,
		".files.example:443":               false,
		"*.files.example:443":              false,
		"other.example/.files.example:443": false,
		"a.files.example:80":               false,
		"plain.example:80":                 true,
		"plain.example:443":                false,
		"192.0.2.7:443":                    true,
		"[::ffff:192.0.2.7]:443":           true,
		"192.0.2.8:443":                    false,
		"[2001:db8:0::7]:8443":             true,
		"[2001:db8::7%eth0]:8443":          false,
		"bad.example:4464":                 false,
		"bad.example:70000":                false,
		":443":                             false,
	} {
		target, isValid := parseDestination(text, httpsPort)
		if (isValid && allowed.isHostAllowed(target)) != expected {
			t.Errorf("%s: expected allowed = %t", text, expected)
		}
	}
}

func TestIsAddressAllowed_RequiresEntryForNonPublicAddress(t *testing.T) {
	target := destination{"code.example", httpsPort}
	allowed := allowlist{target}
	for _, text := range []string{
		"127.0.0.1", "127.9.9.9", "::1", "0.0.0.0", "0.1.2.3", "::", "10.0.0.1", "172.16.0.1", "192.168.1.1", "100.64.0.1",
		"169.254.169.254", "168.63.129.16", "fe80::1", "fd00::1", "fec0::1", "224.0.0.1", "255.255.255.255",
		"::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:a00:1::",
	} {
		address := netip.MustParseAddr(text)
		if allowed.isAddressAllowed(target, address) {
			t.Errorf("%s is allowed without an entry", text)
		}
		if !append(allowed, destination{address.Unmap().String(), httpsPort}).isAddressAllowed(target, address) {
			t.Errorf("%s is denied despite its entry", text)
		}
		if append(allowed, destination{address.Unmap().String(), 8443}).isAddressAllowed(target, address) {
			t.Errorf("%s is allowed by an entry for another port", text)
		}
	}
	for _, text := range []string{"192.0.2.1", "::ffff:192.0.2.1", "2001:db8::1", "64:ff9b::192.0.2.1"} {
		if !allowed.isAddressAllowed(target, netip.MustParseAddr(text)) {
			t.Errorf("the public address %s is denied", text)
		}
	}
}
