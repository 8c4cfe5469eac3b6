package egress

import (
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	httpPort  = 80
	httpsPort = 443
)

// destination is a host in canonical form, and a port.
type destination struct {
	host string
	port uint16
}

// parseDestination parses HOST or HOST:PORT. It rejects port 0 and an IPv6 zone.
func parseDestination(text string, defaultPort uint16) (_ destination, isValid bool) {
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		host, portText, err = net.SplitHostPort(text + ":" + strconv.Itoa(int(defaultPort)))
	}
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || port == 0 {
		return destination{}, false
	}
	if address, err := netip.ParseAddr(host); err == nil {
		return destination{address.Unmap().String(), uint16(port)}, address.Zone() == ""
	}
	return destination{strings.ToLower(strings.TrimSuffix(host, ".")), uint16(port)}, true
}

func (d destination) hostPort() string { return net.JoinHostPort(d.host, strconv.Itoa(int(d.port))) }

// String formats d as an entry of the policy key hosts.
func (d destination) String() string { return strings.TrimSuffix(d.hostPort(), ":443") }

// allowlist is the destinations that one policy rule lets a command connect to.
type allowlist []destination

// parseAllowlist omits entries that cannot match, such as those with port 0.
func parseAllowlist(entries []string) (parsed allowlist) {
	for _, text := range entries {
		if entry, ok := parseDestination(text, httpsPort); ok {
			parsed = append(parsed, entry)
		}
	}
	return parsed
}

// isHostAllowed reports whether target matches an entry. An IP address never matches a wildcard.
func (a allowlist) isHostAllowed(target destination) bool {
	if _, err := netip.ParseAddr(target.host); err == nil {
		return slices.Contains(a, target)
	}
	return hostNamePattern.MatchString(target.host) && slices.ContainsFunc(a, func(entry destination) bool {
		suffix, isWildcard := strings.CutPrefix(entry.host, "*")
		return entry == target || isWildcard && entry.port == target.port && strings.HasSuffix(target.host, suffix)
	})
}

// isAddressAllowed checks an address that the allowed host target resolved to. A domain's owner controls its DNS
// records, so a non-public address needs its own entry, unless it is a loopback address of localhost.
func (a allowlist) isAddressAllowed(target destination, address netip.Addr) bool {
	address = address.Unmap()
	return isPublic(address) ||
		slices.Contains(a, destination{address.String(), target.port}) ||
		target.host == "localhost" && address.IsLoopback()
}

// hostNamePattern excludes characters that could make an upstream proxy parse a different host.
var hostNamePattern = regexp.MustCompile(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$`)

var (
	nat64Prefix = netip.MustParsePrefix("64:ff9b::/96")
	// nonPublicPrefixes are the non-public ranges that the methods of netip.Addr do not detect.
	nonPublicPrefixes = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT, also used for Kubernetes pods
		netip.MustParsePrefix("168.63.129.16/32"), // Azure WireServer, on a virtual machine's host
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/32"), // Teredo, which embeds an IPv4 address
		netip.MustParsePrefix("2002::/16"), // 6to4, which embeds an IPv4 address
	}
	globalIPv6Prefix = netip.MustParsePrefix("2000::/3")
)

func isPublic(address netip.Addr) bool {
	if nat64Prefix.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() && (address.Is4() || globalIPv6Prefix.Contains(address)) &&
		!slices.ContainsFunc(nonPublicPrefixes, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}
