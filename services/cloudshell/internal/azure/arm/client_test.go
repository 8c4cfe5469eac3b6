package arm

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
)

type fakeTokens struct{}

func (fakeTokens) GetToken(context.Context, string) (string, error)     { return "cached", nil }
func (fakeTokens) RefreshToken(context.Context, string) (string, error) { return "refreshed", nil }

type fakeResponse struct {
	statusCode int
	body       string
}

// fakeTransport returns its responses in order, and records the requests.
type fakeTransport struct {
	responses []fakeResponse
	requests  []string
}

func (f *fakeTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		body, _ = io.ReadAll(request.Body)
	}
	response := f.responses[len(f.requests)]
	f.requests = append(f.requests, fmt.Sprintf("%s [%s] %s", request.URL, request.Header.Get("Authorization"), body))
	recorder := httptest.NewRecorder()
	recorder.WriteHeader(response.statusCode)
	_, _ = recorder.WriteString(response.body)
	result := recorder.Result()
	result.Request = request
	return result, nil
}

func newTestClient(responses ...fakeResponse) (*Client, *fakeTransport) {
	transport := &fakeTransport{responses: responses}
	return NewClient(Config{
		Cloud:      cloud.Cloud{ARMHost: "arm.example"},
		Tokens:     fakeTokens{},
		Transport:  transport,
		RetryDelay: time.Millisecond,
		Logger:     slog.New(slog.DiscardHandler),
	}), transport
}

func assertRequests(t *testing.T, transport *fakeTransport, expected ...string) {
	t.Helper()
	if !slices.Equal(transport.requests, expected) {
		t.Errorf("sent %q, expected %q", transport.requests, expected)
	}
}

func TestDo_ResendsBodyAfterTransientErrorAnd401(t *testing.T) {
	client, transport := newTestClient(fakeResponse{503, "<html>"}, fakeResponse{401, ""}, fakeResponse{200, "2"})
	var result int
	if err := client.Do(t.Context(), http.MethodPut, "https://arm.example/a", 1, &result); err != nil || result != 2 {
		t.Errorf("got %d, %v, expected 2", result, err)
	}
	assertRequests(t, transport,
		"https://arm.example/a [Bearer cached] 1",
		"https://arm.example/a [Bearer cached] 1",
		"https://arm.example/a [Bearer refreshed] 1")
}

func TestDo_DoesNotRetryPermanentErrorCode(t *testing.T) {
	client, transport := newTestClient(fakeResponse{429, `{"error": {"code": "TooManyTerminals"}}`})
	err := client.Do(t.Context(), http.MethodGet, "https://arm.example/a", nil, nil)
	if !HasStatus(err, http.StatusTooManyRequests) || len(transport.requests) != 1 {
		t.Errorf("got %v after %d requests, expected a 429 after one", err, len(transport.requests))
	}
}

func TestValidateToken_NeverSendsClientsOwnToken(t *testing.T) {
	client, transport := newTestClient(fakeResponse{401, ""})
	if err := client.ValidateToken(t.Context(), "supplied"); !HasStatus(err, http.StatusUnauthorized) {
		t.Errorf("got %v, expected a 401", err)
	}
	assertRequests(t, transport, "https://arm.example/subscriptions?api-version=2022-12-01 [Bearer supplied] ")
}

func TestListSubscriptions_FollowsOnlyQueryOfNextLink(t *testing.T) {
	page := fakeResponse{200, `{"value": [{}, {}], "nextLink": "https://other.example/path?skip=2"}`}
	client, transport := newTestClient(page, page)
	subscriptions, err := client.ListSubscriptions(t.Context(), 3)
	if err != nil || len(subscriptions) != 3 {
		t.Errorf("got %d subscriptions, %v, expected 3", len(subscriptions), err)
	}
	assertRequests(t, transport,
		"https://arm.example/subscriptions?api-version=2022-12-01 [Bearer cached] ",
		"https://arm.example/subscriptions?skip=2 [Bearer cached] ")
}
