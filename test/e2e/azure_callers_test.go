//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/test/emulator"
	"github.com/azshelter/azshelter/test/harness"
)

// azureFixture is a multiCallerFixture with the Azure emulator and a workload identity. readerAzure's user has read
// access and ownerAzure's user has full access. key:a uses the service's identity, and key:b has no Azure access.
type azureFixture struct {
	*multiCallerFixture
	readerAzure, ownerAzure *emulator.Azure
}

func newAzureFixture(t *testing.T, options emulator.Options, env ...string) *azureFixture {
	t.Parallel()
	f := newLocalFixture(t, env...)
	azure := f.startAzureWithOptions(options)
	services := newMultiCallerFixture(f)
	services.extraIssuers = fmt.Sprintf("{name: entra, url: %q, audience: %s}, ", azure.Issuer(), emulator.AppClientID)
	services.setEnv("PATH="+os.Getenv("PATH"), "AZSHELTER_AZURE_CLI=sandbox",
		"AZURE_TOKEN_CREDENTIALS=WorkloadIdentityCredential",
		"AZURE_TENANT_ID="+emulator.TenantID, "AZURE_CLIENT_ID="+emulator.AppClientID,
		"AZURE_FEDERATED_TOKEN_FILE="+services.writeFile(services.outsideDir+"/federated", "federated-token"))
	owner := must(azure.AddUser())
	services.startWithProfiles(fmt.Sprintf(`
  - {name: reader, match: {subjects: ["entra:%s"]}, azure: read}
  - {name: owner, match: {subjects: ["entra:*"]}, azure: full, azureHosts: [example.vault.azure.net]}
  - {name: robot, match: {subjects: ["key:a"]}, azure: read, azureIdentity: service}
  - {name: other, match: {subjects: ["key:b"]}, commands: [ls]}`, azure.User()))
	return &azureFixture{services, azure, owner}
}

// newReader returns a caller whose Azure tokens the service obtains through the on-behalf-of flow.
func (f *azureFixture) newReader() caller { return f.newCaller(f.readerAzure.IssueAppToken()) }

// newOwner returns a caller that supplies an ARM token in the Azure-Token header.
func (f *azureFixture) newOwner() caller {
	return f.newCaller(f.ownerAzure.IssueAppToken(), "Azure-Token: "+f.ownerAzure.Token("https://management.azure.com/"))
}

func (f *azureFixture) getLastRequest() emulator.Request {
	requests := f.readerAzure.Requests()
	return requests[len(requests)-1]
}

type armResource struct {
	Name, NextLink string
	Value          []armResource
}

func (c mcpClient) readResource(t *testing.T, uri string) (content armResource, err error) {
	var result struct{ Contents []struct{ Text string } }
	if err := c.Request(t.Context(), "resources/read", harness.Args{"uri": uri}, &result); err != nil {
		return armResource{}, err
	}
	err = json.Unmarshal([]byte(result.Contents[0].Text), &content)
	return content, err
}

func TestAzureResources_PaginatesAndRejectsInvalidURIs(t *testing.T) {
	f := newAzureFixture(t, emulator.Options{PageSize: 1})
	reader := f.newReader()
	var names []string
	for uri := "azure://subscriptions/" + emulator.SubscriptionID + "/resourceGroups"; uri != "" && len(names) < 5; {
		page := must(reader.readResource(t, uri))
		names = append(names, page.Value[0].Name)
		uri = page.NextLink
	}
	if !slices.Equal(names, []string{"rg-production", "rg-staging"}) {
		t.Errorf("the pages contain %v", names)
	}
	// The emulator rejects the newest API version that the provider lists, which is a preview.
	const account = "azure:/" + emulator.StorageAccountID
	if actual := must(reader.readResource(t, account)); actual.Name != "example" {
		t.Errorf("unexpected result: %+v", actual)
	}
	f.waitForAuditRecord(f.cloudShell, func(r audit.Record) bool {
		return r.Resource == emulator.StorageAccountID && r.Profile == "reader"
	})

	for uri, phrase := range map[string]string{
		account + "/listKeys":      "could return a secret",
		account + "2":              "no such resource",
		account + "?api-version=1": "InvalidApiVersionParameter",
		account + "?page=!":        "not a value that azshelter returned",
		"azure://":                 "begins with a slash",
		strings.Replace(account, "Accounts", "Nonsense", 1): "lists no resource type",
	} {
		_, err := f.newOwner().readResource(t, uri)
		assertContains(t, fmt.Sprint(err), phrase)
	}
}

func TestAzureIdentity_MatchesCaller(t *testing.T) {
	f := newAzureFixture(t, emulator.Options{})
	for _, testCase := range []struct {
		caller              caller
		user                string
		usesServiceClientID bool
	}{
		{f.newReader(), f.readerAzure.User(), true},
		{f.newOwner(), f.ownerAzure.User(), false},
		{f.newCaller("key-a"), emulator.AppClientID, true},
	} {
		must(testCase.caller.readResource(t, "azure://subscriptions"))
		request := f.getLastRequest()
		if request.User != testCase.user || (request.Client == emulator.AppClientID) != testCase.usesServiceClientID {
			t.Errorf("Azure received %+v, expected user %s", request, testCase.user)
		}
	}
	assertOutput(t, f.newOwner().callTool(t, "azure_shell", harness.Args{"command": "pwd"}), f.ownerAzure.Home()+"\n", 0)
	assertError(t, f.newReader().callTool(t, "azure_shell", harness.Args{"command": "pwd"}), "read-only")

	_, err := f.newCaller("key-b").readResource(t, "azure://subscriptions")
	assertContains(t, fmt.Sprint(err), "no Azure access")
	for token, expected := range map[string]bool{"key-a": true, "key-b": false} {
		var list struct{ Resources, ResourceTemplates []armResource }
		f.requireNoError(f.newCaller(token).Request(t.Context(), "resources/list", nil, &list))
		f.requireNoError(f.newCaller(token).Request(t.Context(), "resources/templates/list", nil, &list))
		if (len(list.Resources) > 0) != expected || (len(list.ResourceTemplates) > 0) != expected {
			t.Errorf("unexpected resource list for %s: %+v", token, list)
		}
	}
}
