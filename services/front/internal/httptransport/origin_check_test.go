package httptransport

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
)

type originTestCase struct {
	method, url, origin, secFetchSite string
	expectedStatus                    int
}

func checkOriginCases(t *testing.T, wrap func(http.Handler) http.Handler, testCases map[string]originTestCase) {
	t.Helper()
	handler := wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for name, testCase := range testCases {
		request := httptest.NewRequest(testCase.method, testCase.url, nil)
		request.Header.Set("Origin", testCase.origin)
		request.Header.Set("Sec-Fetch-Site", testCase.secFetchSite)
		recorder := httptest.NewRecorder()
		handler.ServeHTTP(recorder, request)
		if recorder.Code != testCase.expectedStatus {
			t.Errorf("%s: got status %d, expected %d", name, recorder.Code, testCase.expectedStatus)
		}
	}
}

func TestRequireLoopbackHost_ChecksHostAndOrigin(t *testing.T) {
	const endpoint = "http://localhost:3000/mcp"
	checkOriginCases(t, requireLoopbackHost, map[string]originTestCase{
		"not a browser":              {"POST", endpoint, "", "", 200},
		"same origin":                {"POST", endpoint, "http://localhost:3000", "same-origin", 200},
		"same host over TLS":         {"POST", endpoint, "https://localhost:3000", "", 200},
		"DNS rebinding":              {"POST", "http://example.com/mcp", "http://example.com", "same-origin", 403},
		"other host":                 {"POST", endpoint, "https://example.com", "", 403},
		"other port":                 {"POST", endpoint, "http://localhost:1", "same-site", 403},
		"other scheme":               {"POST", endpoint, "app://localhost:3000", "", 403},
		"opaque origin":              {"POST", endpoint, "null", "", 403},
		"origin with a path":         {"POST", endpoint, "http://localhost:3000/a", "", 403},
		"safe method":                {"GET", endpoint, "https://example.com", "", 403},
		"contradicts Sec-Fetch-Site": {"POST", endpoint, "https://example.com", "same-origin", 403},
		"cross-site without Origin":  {"POST", endpoint, "", "cross-site", 403},
	})
}

func TestRequireEndpointOrigin_WithoutPublicURL(t *testing.T) {
	const endpoint = "https://example.com/mcp"
	checkOriginCases(t, authMiddleware{}.requireEndpointOrigin, map[string]originTestCase{
		"same origin":  {"POST", endpoint, "https://example.com", "", 200},
		"other scheme": {"POST", endpoint, "http://example.com", "", 403},
		"other host":   {"POST", endpoint, "https://example.org", "", 403},
	})
}

func TestRequireEndpointOrigin_WithPublicURL(t *testing.T) {
	const endpoint = "http://front.example/mcp"
	middleware := authMiddleware{publicURL: &url.URL{Scheme: "https", Host: "example.com", Path: "/mcp"}}
	checkOriginCases(t, middleware.requireEndpointOrigin, map[string]originTestCase{
		"not a browser":   {"POST", endpoint, "", "", 200},
		"public origin":   {"POST", endpoint, "https://example.com", "", 200},
		"internal origin": {"POST", endpoint, "http://front.example", "same-origin", 403},
	})
}
