package emulator

import "strings"

// The emulated tenant starts with one user, who has one subscription.
const (
	TenantID            = "11111111-1111-4111-8111-111111111111"
	SubscriptionID      = "22222222-2222-4222-8222-222222222222"
	OtherSubscriptionID = "55555555-5555-4555-8555-555555555555"
	UserID              = "33333333-3333-4333-8333-333333333333"
	UserName            = "user@example.com"
)

// The tenant's only application. It can get tokens, but is not among the clients that Cloud Shell allows.
const (
	AppClientID = "44444444-4444-4444-8444-444444444444"
	AppSecret   = "emulated-secret"
)

const (
	azureCLIClientID = "04b07795-8ddb-461a-bbee-02f9e1bf7b46"
	subscriptionName = "Emulated subscription"
)

// cloud contains the names that differ between Azure clouds.
type cloud struct {
	name, region                  string
	loginHost, armHost, graphHost string
	relayDomain, gatewayDomain    string
	coreAudience, vaultAudience   string
}

var publicCloud = cloud{
	name:          "AzureCloud",
	region:        "westeurope",
	loginHost:     "login.microsoftonline.com",
	armHost:       "management.azure.com",
	graphHost:     "graph.microsoft.com",
	relayDomain:   "servicebus.windows.net",
	gatewayDomain: "console.azure.com",
	coreAudience:  "https://management.core.windows.net/",
	vaultAudience: "https://vault.azure.net",
}

var governmentCloud = cloud{
	name:          "AzureUSGovernment",
	region:        "usgovvirginia",
	loginHost:     "login.microsoftonline.us",
	armHost:       "management.usgovcloudapi.net",
	graphHost:     "graph.microsoft.us",
	relayDomain:   "servicebus.usgovcloudapi.net",
	gatewayDomain: "console.azure.us",
	coreAudience:  "https://management.core.usgovcloudapi.net/",
	vaultAudience: "https://vault.usgovcloudapi.net",
}

// normalizeAudience returns the same key for all audiences that accept the same token.
func (c cloud) normalizeAudience(audience string) string {
	key := strings.TrimSuffix(audience, "/")
	if key == "https://"+c.armHost {
		return strings.TrimSuffix(c.coreAudience, "/")
	}
	return key
}

// listPortalAudiences returns the audiences for which a program in Cloud Shell may request a token.
func (c cloud) listPortalAudiences() []string {
	return []string{
		c.coreAudience,
		c.vaultAudience,
		"https://" + c.graphHost + "/",
		"https://graph.windows.net/",
		"https://storage.azure.com/",
		"https://datalake.azure.net/",
		"https://batch.core.windows.net/",
		"https://outlook.office365.com/",
		"https://analysis.windows.net/powerbi/api",
	}
}

func (c cloud) consoleHost(o Options) string {
	switch {
	case o.Gateway:
		return "gateway01." + c.region + "." + c.gatewayDomain
	case o.Isolated:
		return "example-relay." + c.relayDomain
	default:
		return "ccon-prod-" + c.region + "-aci-01." + c.relayDomain
	}
}
