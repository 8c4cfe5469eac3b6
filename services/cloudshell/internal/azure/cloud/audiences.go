package cloud

import (
	"slices"
	"strings"
)

var storageServices = []string{"blob", "dfs", "file", "queue", "table"}

// AudienceKey returns the canonical form of audience, which is equal for all audiences that one token is valid for.
// It ignores case and a trailing slash, and merges Resource Manager's two audiences.
func (c Cloud) AudienceKey(audience string) string {
	key := strings.TrimSuffix(strings.ToLower(audience), "/")
	if key == c.ARMEndpoint() {
		return strings.TrimSuffix(c.ARMAudience, "/")
	}
	return key
}

// LookupAudience returns the audience of the tokens that host accepts, or "" if the gateway must not forward to it.
// isCustomerHost is set for a vault or a storage account, which any Azure customer may own.
func (c Cloud) LookupAudience(host string) (audience string, isCustomerHost bool) {
	switch host {
	case c.ARMHost:
		return c.ARMAudience, false
	case c.GraphHost:
		return "https://" + host + "/", false
	case c.LogAnalyticsHost:
		return "https://" + host, false
	}
	_, domain, _ := strings.Cut(host, ".")
	if domain == c.vaultDomain {
		return "https://" + domain, true
	}
	service, parentDomain, _ := strings.Cut(domain, ".")
	if parentDomain == c.storageDomain && slices.Contains(storageServices, service) {
		return storageAudience, true
	}
	return "", false
}
