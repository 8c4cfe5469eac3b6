package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
)

// fakeLogin returns the scope as the token, and fails for the audience "denied".
type fakeLogin struct{ callCount atomic.Int32 }

func (l *fakeLogin) GetToken(_ context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	l.callCount.Add(1)
	if options.Scopes[0] == "denied/.default" {
		return azcore.AccessToken{}, errors.New("no consent")
	}
	return azcore.AccessToken{Token: options.Scopes[0], ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func TestSetHeaders_OmitsOptionalAudienceAndCachesItsError(t *testing.T) {
	login := &fakeLogin{}
	tokens := &TokenProvider{Login: login, Scope: "bearer", Audiences: []string{"arm", "denied"}}
	for range 2 {
		header := http.Header{}
		err := tokens.setHeaders(t.Context(), header, true)
		const expected = "map[Authorization:[Bearer bearer] Azure-Token:[arm=arm/.default]]"
		if err != nil || fmt.Sprint(header) != expected {
			t.Errorf("got %v, %v, expected %s", header, err, expected)
		}
	}
	if callCount := login.callCount.Load(); callCount != 3 {
		t.Errorf("the credential was called %d times, expected 3", callCount)
	}
}

func TestSetHeaders_FirstAudienceRequiredOnlyForAzureRequest(t *testing.T) {
	tokens := &TokenProvider{Login: &fakeLogin{}, Scope: "bearer", Audiences: []string{"denied"}}
	if err := tokens.setHeaders(t.Context(), http.Header{}, false); err != nil {
		t.Error(err)
	}
	err := tokens.setHeaders(t.Context(), http.Header{}, true)
	if err == nil || !strings.Contains(err.Error(), "az login --scope denied/.default") {
		t.Errorf("got %v, expected an error that names the scope", err)
	}
}

func TestDiscoverBearerScope_RejectsScopeOfOtherService(t *testing.T) {
	for advertised, expected := range map[string]string{
		"api://application/access":              "api://application/.default",
		"api://application":                     "",
		"https://management.azure.com/.default": "",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_ = json.NewEncoder(w).Encode(map[string][]string{"scopes_supported": {advertised}})
		}))
		t.Cleanup(server.Close)
		endpoint, _ := url.Parse(server.URL + "/mcp")
		actual, err := (&TokenProvider{Endpoint: endpoint, HTTP: server.Client()}).discoverBearerScope(t.Context())
		if actual != expected || (err == nil) != (expected != "") {
			t.Errorf("%s: got %q, %v, expected %q", advertised, actual, err, expected)
		}
	}
}
