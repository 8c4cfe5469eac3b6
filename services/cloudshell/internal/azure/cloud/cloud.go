// Package cloud defines the hosts and token audiences of each Azure cloud, and the HTTP transport for them.
package cloud

import (
	"fmt"
	"strings"

	azcloud "github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
)

const storageAudience = "https://storage.azure.com/"

// Cloud is one of Azure's clouds.
type Cloud struct {
	// Name is the cloud's name in az.
	Name      string
	Authority azcloud.Configuration

	ARMHost, ARMAudience string
	GraphHost            string
	LogAnalyticsHost     string
	vaultDomain          string
	storageDomain        string

	// ShellURL is the URL at which a user opens Cloud Shell in a browser.
	ShellURL       string
	DefaultRegion  string
	ConsoleDomains []string
	// DataAudiences and ARMAudience are those that Cloud Shell gets tokens for by default.
	DataAudiences []string
}

// Lookup returns the cloud "public" (also for "") or "usgovernment".
func Lookup(name string) (Cloud, error) {
	switch name {
	case "", "public":
		return Cloud{
			Name:             "AzureCloud",
			Authority:        azcloud.AzurePublic,
			ARMHost:          "management.azure.com",
			ARMAudience:      "https://management.core.windows.net/",
			GraphHost:        "graph.microsoft.com",
			LogAnalyticsHost: "api.loganalytics.io",
			vaultDomain:      "vault.azure.net",
			storageDomain:    "core.windows.net",
			ShellURL:         "https://shell.azure.com",
			DefaultRegion:    "westus",
			ConsoleDomains:   []string{".servicebus.windows.net", ".console.azure.com"},
			DataAudiences: []string{
				"https://graph.microsoft.com/",
				"https://graph.windows.net/",
				"https://vault.azure.net",
				storageAudience,
				"https://datalake.azure.net/",
				"https://batch.core.windows.net/",
			},
		}, nil
	case "usgovernment":
		return Cloud{
			Name:             "AzureUSGovernment",
			Authority:        azcloud.AzureGovernment,
			ARMHost:          "management.usgovcloudapi.net",
			ARMAudience:      "https://management.core.usgovcloudapi.net/",
			GraphHost:        "graph.microsoft.us",
			LogAnalyticsHost: "api.loganalytics.us",
			vaultDomain:      "vault.usgovcloudapi.net",
			storageDomain:    "core.usgovcloudapi.net",
			ShellURL:         "https://portal.azure.us",
			DefaultRegion:    "usgovvirginia",
			ConsoleDomains:   []string{".servicebus.usgovcloudapi.net", ".console.azure.us"},
			DataAudiences: []string{
				"https://graph.microsoft.us/",
				"https://graph.windows.net/",
				"https://vault.usgovcloudapi.net",
				storageAudience,
				"https://batch.core.usgovcloudapi.net/",
			},
		}, nil
	}
	return Cloud{}, fmt.Errorf("unknown cloud %q: use public or usgovernment", name)
}

// ARMEndpoint returns Resource Manager's base URL, without a trailing slash.
func (c Cloud) ARMEndpoint() string { return "https://" + c.ARMHost }

// AuthorityHost returns the host name of Entra ID.
func (c Cloud) AuthorityHost() string {
	return strings.Trim(strings.TrimPrefix(c.Authority.ActiveDirectoryAuthorityHost, "https:"), "/")
}
