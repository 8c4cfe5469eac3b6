package gateway

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

// fakeTokens returns the audience as the token.
type fakeTokens struct{}

func (fakeTokens) GetToken(_ context.Context, audience string) (string, error) { return audience, nil }
func (fakeTokens) RefreshToken(_ context.Context, audience string) (string, error) {
	return audience, nil
}

// fakeRoute allows GET requests to route.example, and records the headers that it forwards.
type fakeRoute struct {
	authorization Authorization
	sentHeaders   []http.Header
}

func (*fakeRoute) MatchesHost(host string) bool { return host == "route.example" }

func (r *fakeRoute) Authorize(_ AccessPolicy, request *http.Request) (Authorization, error) {
	if request.Method != http.MethodGet {
		return Authorization{}, errcode.AzureNotAllowed.Rejectf("Only GET is allowed.")
	}
	return r.authorization, nil
}

func (r *fakeRoute) Transport(*Session) http.RoundTripper { return r }

func (r *fakeRoute) RoundTrip(request *http.Request) (*http.Response, error) {
	r.sentHeaders = append(r.sentHeaders, request.Header)
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody}, nil
}

func (*fakeRoute) FilterResponse(_ *Session, _ *http.Request, response *http.Response) error {
	response.Header.Set("Filtered", "true")
	return nil
}

func TestRoundTrip_AppliesRouteAuthorization(t *testing.T) {
	route := &fakeRoute{authorization: Authorization{Audience: "audience", AllowedHeaders: []string{"Accept"}}}
	session := New(route).Open(AccessPolicy{Tokens: fakeTokens{}})
	request := httptest.NewRequest(http.MethodGet, "https://Route.example:443/path", nil)
	request.Header = http.Header{"Authorization": {"Bearer " + Placeholder}, "Accept": {"*/*"}, "Other": {"value"}}
	response, err := session.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()

	const expectedHeaders = "[map[Accept:[*/*] Authorization:[Bearer audience]]]"
	if actual := fmt.Sprint(route.sentHeaders); actual != expectedHeaders {
		t.Errorf("sent %s, expected %s", actual, expectedHeaders)
	}
	if response.Header.Get("Filtered") == "" {
		t.Error("FilterResponse was not called")
	}
	if actual := session.Requests(); !slices.Equal(actual, []string{"GET route.example/path 200"}) {
		t.Errorf("Requests() = %q", actual)
	}
}

func TestRoundTrip_SendsNoDeniedOrUnmatchedRequest(t *testing.T) {
	route := &fakeRoute{}
	session := New(route).Open(AccessPolicy{})
	for _, line := range []string{"PUT https://route.example/", "GET https://other.example/"} {
		method, target, _ := strings.Cut(line, " ")
		_, err := session.RoundTrip(httptest.NewRequest(method, target, nil)) //nolint:bodyclose // It returns no response.
		if errcode.GetCode(err) != errcode.AzureNotAllowed {
			t.Errorf("%s: got %v, expected a denial", line, err)
		}
	}
	if len(route.sentHeaders) != 0 || len(session.Denials()) != 2 {
		t.Errorf("sent %d requests, with the denials %q", len(route.sentHeaders), session.Denials())
	}
}

func TestRequestLog_ReadsAndDenialsDoNotDisplaceWrites(t *testing.T) {
	var log requestLog
	newRequest := func(method string, index int) *http.Request {
		return httptest.NewRequest(method, fmt.Sprint("https://management.azure.com/", index), nil)
	}
	for i := range 100 {
		log.logResponse(newRequest(http.MethodGet, i), http.StatusOK)
		log.LogDenial(newRequest(http.MethodPut, i), io.EOF)
	}
	for i := range 1002 {
		log.logResponse(newRequest(http.MethodDelete, i), http.StatusOK)
	}
	expected := []string{"DELETE management.azure.com/999 200", "and 2 more changes", "and 100 more reads or denials"}
	if actual := log.Requests(); len(actual) != 1102 || !slices.Equal(actual[1099:], expected) {
		t.Errorf("got %d entries, ending in %q", len(actual), actual[len(actual)-3:])
	}
}
