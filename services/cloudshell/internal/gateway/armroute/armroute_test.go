package armroute

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/credential"
	"github.com/azshelter/azshelter/services/cloudshell/internal/gateway"
	"github.com/azshelter/azshelter/test/emulator"
)

const (
	armURL           = "https://management.azure.com"
	subscriptionURL  = armURL + "/subscriptions/" + emulator.SubscriptionID
	resourceGroupURL = subscriptionURL + "/resourceGroups/g"
	accountURL       = armURL + emulator.StorageAccountID
	apiManagementURL = resourceGroupURL + "/providers/Microsoft.ApiManagement/service/s"
	apiVersionQuery  = "?api-version=2022-09-01"
	secretURL        = "https://example.vault.azure.net/secrets/password"
)

var publicCloud, _ = cloud.Lookup("public")

// fixture is a gateway session, and an HTTP client that uses it as az does: as a proxy, with a placeholder token.
type fixture struct {
	*gateway.Session
	t          *testing.T
	azure      *emulator.Azure
	httpClient *http.Client
}

// newFixture forwards to upstream, or to the emulator if upstream is nil.
func newFixture(t *testing.T, policy gateway.AccessPolicy, upstream *http.Transport) *fixture {
	t.Parallel()
	azure, err := emulator.Start(emulator.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if upstream == nil {
		upstream = azure.Transport()
	}
	policy.Tokens = credential.NewDefaultProvider(azure.Credential(), publicCloud, nil)
	g := gateway.New(New(publicCloud, upstream), NewTokenEndpoint(publicCloud))
	caBundle, _ := g.CABundle()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(caBundle)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{Session: g.Open(policy), t: t, azure: azure}
	f.httpClient = &http.Client{Timeout: time.Minute, Transport: &http.Transport{
		Proxy:           http.ProxyURL(&url.URL{Scheme: "http", Host: listener.Addr().String()}),
		TLSClientConfig: &tls.Config{RootCAs: roots},
	}}
	served := make(chan struct{})
	go func() {
		f.Serve(t.Context(), listener)
		close(served)
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		<-served
		g.Close()
		_ = azure.Close()
	})
	return f
}

// newFakeUpstream returns a transport that sends the requests for every host to handler.
func newFakeUpstream(t *testing.T, handler http.HandlerFunc) *http.Transport {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	upstream := server.Client().Transport.(*http.Transport)
	upstream.TLSClientConfig.ServerName = "example.com"
	upstream.DialContext = func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("tcp", server.Listener.Addr().String())
	}
	return upstream
}

// send takes "METHOD URL" and pairs of a header name and a value. It returns the status, the headers and the body.
func (f *fixture) send(requestLine string, headers ...string) string {
	f.t.Helper()
	method, target, _ := strings.Cut(requestLine, " ")
	var body io.Reader
	if method == http.MethodPut || method == http.MethodPost {
		body = strings.NewReader("{}")
	}
	request, err := http.NewRequestWithContext(f.t.Context(), method, target, body)
	if err != nil {
		f.t.Fatal(err)
	}
	request.Header = http.Header{"Authorization": {"Bearer " + gateway.Placeholder}, "Content-Type": {"application/json"}}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
		if pair[0] == "Host" {
			request.Host = pair[1]
		}
	}
	response, err := f.httpClient.Do(request)
	if err != nil {
		f.t.Fatalf("%s: %v", requestLine, err)
	}
	defer response.Body.Close()
	responseText, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%s %v %s", response.Status, response.Header, responseText)
}

func (f *fixture) assertContains(responseText string, phrases ...string) {
	f.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(responseText, phrase) {
			f.t.Errorf("expected %q in %s", phrase, responseText)
		}
	}
}

func TestCheckReadOnly_AllowsReadsAndQueries(t *testing.T) {
	for _, requestLine := range []string{
		"GET " + subscriptionURL + "/resourcegroups",
		"HEAD " + subscriptionURL + "/resourcegroups/secrets",
		"GET " + armURL + "//subscriptions/s/resourceGroups/g/providers/Microsoft.Storage//storageAccounts/keys",
		"GET " + subscriptionURL + "/providers/Microsoft.KeyVault/vaults",
		"GET " + subscriptionURL + "/providers/Microsoft.Compute/sshPublicKeys",
		"GET " + resourceGroupURL + "/providers/Microsoft.Compute/virtualMachines/m/extensions?$expand=instanceView",
		"GET " + subscriptionURL + "/providers/Microsoft.Authorization/roleAssignments",
		"GET " + resourceGroupURL + "/providers/Microsoft.Web/sites/app/processes",
		"GET " + apiManagementURL + "/subscriptions/master?api-version=2019-12-01",
		"POST " + armURL + "/providers/Microsoft.ResourceGraph/resources",
		"POST " + subscriptionURL + "/providers/Microsoft.CostManagement/query",
		"POST " + resourceGroupURL + "/providers/Microsoft.OperationalInsights/workspaces/w/api/query",
		"POST https://api.loganalytics.io/v1/workspaces/w/query",
	} {
		method, target, _ := strings.Cut(requestLine, " ")
		if err := checkReadOnly(publicCloud, httptest.NewRequest(method, target, nil)); err != nil {
			t.Errorf("%s is denied: %v", requestLine, err)
		}
	}
}

func TestAuthorize_ReadOnlyDeniesWritesAndSecrets(t *testing.T) {
	f := newFixture(t, gateway.AccessPolicy{ReadOnly: true, Hosts: []string{"example.vault.azure.net"}}, nil)
	const siteURL = resourceGroupURL + "/providers/Microsoft.Web/sites/app"
	for _, requestLine := range []string{
		"PUT " + subscriptionURL + "/resourcegroups/new",
		"PATCH " + accountURL,
		"DELETE " + subscriptionURL + "/resourcegroups/rg-staging",
		"delete " + subscriptionURL + "/resourcegroups/rg-staging",
		"POST " + armURL + "/batch",
		"POST " + accountURL + "/listKeys",
		"POST " + accountURL + "/listKeys?x=/providers/Microsoft.ResourceGraph/resources",
		"POST " + accountURL + "/listKeys/providers/Microsoft.CostManagement/query",
		"POST " + armURL + "/providers/Microsoft.ResourceGraph/resources/../../../batch",
		"POST " + armURL + "/subscriptions/a%2Fb/providers/Microsoft.CostManagement/query",
		"PUT " + armURL + "/providers/Microsoft.ResourceGraph/resources",
		"GET " + accountURL + "/LISTKEYS/",
		"GET " + accountURL + "/list%4Beys",
		"GET " + accountURL + "/list%254Beys",
		"GET " + accountURL + "/listKeys;a",
		"GET " + accountURL + "/listKeys.",
		"GET " + accountURL + "/x/listAccountSas",
		"GET " + accountURL + "?$expand=keys",
		"GET " + accountURL + "?%24Expand=a;Keys",
		"GET " + resourceGroupURL + "/providers/Microsoft.DocumentDB/databaseAccounts/d/readonlykeys",
		"GET " + resourceGroupURL + "/providers/Microsoft.Network/connections/c/sharedkey",
		"GET " + siteURL + "/functions/admin/masterkey",
		"GET " + siteURL + "/hostruntime/admin/vfs/host.json",
		"GET " + siteURL + "/processes/1",
		"GET " + siteURL + "/instances/i/processes/1",
		"GET " + siteURL + "/slots/s/instances/i/Processes/1/dump",
		"GET " + resourceGroupURL + "/providers/Microsoft.ContainerService/managedClusters/c/accessProfiles/clusterAdmin",
		"GET " + siteURL + "/slots/s/extensions/api/settings",
		"GET " + armURL + "/providers/Microsoft.Portal/consoles/default",
		"GET " + armURL + "/providers/Microsoft.Web/sourcecontrols",
		"GET " + apiManagementURL + "/tenant/access" + apiVersionQuery,
		"GET " + apiManagementURL + "/subscriptions/master?api-version=2019-01-01",
		"GET " + apiManagementURL + "/properties" + apiVersionQuery + "&API%2Dversion=2018-01-01",
		"GET " + secretURL,
		"GET https://graph.microsoft.com/v1.0/users",
		"POST https://api.loganalytics.io/v1/$batch",
	} {
		f.assertContains(f.send(requestLine), "403", "read-only")
	}
	f.assertContains(f.send("GET "+accountURL+apiVersionQuery, "X-HTTP-Method-Override", "DELETE"), "403", "another method")
	if requests := f.azure.Requests(); len(requests) > 0 {
		t.Errorf("Azure received %v", requests)
	}
	f.assertContains(f.send("GET "+accountURL+apiVersionQuery), "200", "StorageV2")
	f.assertContains(f.send("POST "+armURL+"/providers/Microsoft.ResourceGraph/resources"+apiVersionQuery), "200", "totalRecords")
	denials := f.Denials()
	if len(denials) != 3 || !strings.Contains(denials[0], "PUT management.azure.com/subscriptions/") {
		t.Errorf("Denials() = %q", denials)
	}
}

func TestGateway_SendsTokenOnlyToItsAudience(t *testing.T) {
	f := newFixture(t, gateway.AccessPolicy{Hosts: []string{"Example.vault.azure.net", "example.invalid"}}, nil)
	for _, target := range []string{
		"https://example.invalid/", "https://management.azure.com.example.invalid/", "https://management.azure.com:8443/",
		"https://management.azure.com./", "https://192.0.2.1/", "http://management.azure.com/",
		"https://other.vault.azure.net/", "https://example.blob.core.windows.net/",
	} {
		f.assertContains(f.send("GET "+target), "403", "azshelter denied")
	}
	f.assertContains(f.send("GET "+accountURL+apiVersionQuery, "Host", "other.vault.azure.net"), "403", "azureHosts")
	f.assertContains(f.send("TRACE "+accountURL), "403", "TRACE, CONNECT or Upgrade")
	if requests := f.azure.Requests(); len(requests) > 0 {
		t.Errorf("Azure received %v", requests)
	}

	f.assertContains(f.send("GET "+secretURL, "Authorization", ""), "401", `resource="https://vault.azure.net"`)
	f.assertContains(f.send("GET "+secretURL), "200", emulator.VaultSecret)
	f.assertContains(f.send("GET https://graph.microsoft.com/v1.0/me"), "200", emulator.UserID)
}

func TestRequests_ListsWritesAndDataReadsWithoutQuery(t *testing.T) {
	f := newFixture(t, gateway.AccessPolicy{Hosts: []string{"example.vault.azure.net"}}, nil)
	for _, requestLine := range []string{
		"GET " + accountURL, "PUT " + subscriptionURL + "/resourcegroups/new", "POST " + accountURL + "/listKeys",
		"GET " + secretURL, "GET " + secretURL, "GET https://example.invalid/",
	} {
		f.send(requestLine + apiVersionQuery + "&sig=hidden")
	}
	expected := strings.ReplaceAll(strings.Join([]string{
		"PUT " + subscriptionURL + "/resourcegroups/new 201",
		"POST " + accountURL + "/listKeys 200",
		"GET " + secretURL + " 200",
		"GET example.invalid/ refused",
	}, "\n"), "https://", "")
	if actual := strings.Join(f.Requests(), "\n"); actual != expected {
		t.Errorf("got\n%s\nexpected\n%s", actual, expected)
	}
}

func TestGateway_RefreshesRevokedToken(t *testing.T) {
	f := newFixture(t, gateway.AccessPolicy{}, nil)
	f.assertContains(f.send("GET "+accountURL+apiVersionQuery), "200")
	f.azure.ExpireTokens()
	f.assertContains(f.send("GET "+accountURL+apiVersionQuery), "200")
}

func TestGateway_RedactsTokenInErrorResponse(t *testing.T) {
	f := newFixture(t, gateway.AccessPolicy{}, newFakeUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Echo", r.Header.Get("Authorization"))
		http.Error(w, r.URL.RawQuery+" has a bad header: "+r.Header.Get("Authorization"), http.StatusBadRequest)
	}))
	responseText := f.send("GET " + accountURL + "?$filter=a;b")
	f.assertContains(responseText, "Echo:[Bearer ***", "$filter=a;b has a bad header: Bearer ***")
	if strings.Contains(responseText, "eyJ") {
		t.Errorf("the response contains the token: %s", responseText)
	}
}

func TestTokenEndpoint_IssuesOnlyPlaceholders(t *testing.T) {
	f := newFixture(t, gateway.AccessPolicy{}, nil)
	const endpoint = "https://login.microsoftonline.com/" + emulator.TenantID + "/oauth2/v2.0/token"
	form := url.Values{"refresh_token": {gateway.Placeholder}, "scope": {publicCloud.ARMAudience + "/.default openid"}}
	response, err := f.httpClient.PostForm(endpoint, form)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var result struct {
		Token string `json:"access_token"`
	}
	_ = json.NewDecoder(response.Body).Decode(&result)
	claims, _ := credential.ParseUnverifiedClaims(result.Token)
	if claims.ObjectID != emulator.UserID || !strings.HasSuffix(result.Token, "."+gateway.Placeholder) {
		t.Errorf("got %q", result.Token)
	}
	f.assertContains(f.send("POST "+endpoint), "403", "signed in already")
	if requests := f.azure.Requests(); len(requests) > 0 {
		t.Errorf("Azure received %v", requests)
	}
}

func TestGateway_TransportErrorIsRetryableOnlyForReads(t *testing.T) {
	upstream := newFakeUpstream(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	f := newFixture(t, gateway.AccessPolicy{}, upstream)
	f.assertContains(f.send("GET "+accountURL), "503 Service Unavailable", "no response")
	f.assertContains(f.send("HEAD "+accountURL), "503 Service Unavailable")
	f.assertContains(f.send("PUT "+accountURL), "403 Forbidden", "may or may not have arrived")
	f.assertContains(f.send("GET https://example.invalid/"), "403 Forbidden")
}

func TestGateway_DeniesBackgroundRequestsWithoutMessage(t *testing.T) {
	f := newFixture(t, gateway.AccessPolicy{}, nil)
	const github = "GET https://raw.githubusercontent.com/Azure/"
	for _, requestLine := range []string{
		"GET https://app.aladdin.microsoft.com/api/v1.0/suggestions", "HEAD https://azure.microsoft.com",
		github + "azure-cli/main/src/azure-cli/setup.py",
		github + "azure-rest-api-specs/main/arm-compute/quickstart-templates/aliases.json",
	} {
		f.assertContains(f.send(requestLine), "403 Forbidden")
	}
	if denials := f.Denials(); len(denials) > 0 || len(f.Requests()) != 4 {
		t.Errorf("Denials() = %q, Requests() = %q", denials, f.Requests())
	}
	f.send(github + "azure-quickstart-templates/master/azuredeploy.json")
	f.assertContains(strings.Join(f.Denials(), " "), "denied a request to raw.githubusercontent.com")
}
