package gateway

import (
	"net/http"
	"strings"

	"github.com/azshelter/azshelter/internal/textlimit"
)

const (
	maxDescribedMethodBytes = 20
	maxDescribedHostBytes   = 200
	maxDescribedPathBytes   = 500
)

// NormalizeHost returns the Host of request in lower case, without the port 443. It keeps any other port,
// so that the result matches no host name in a route's table.
func NormalizeHost(request *http.Request) string {
	return strings.TrimSuffix(strings.ToLower(request.Host), ":443")
}

// IsGetOrHead reports whether the method of request is GET or HEAD.
func IsGetOrHead(request *http.Request) bool {
	return request.Method == http.MethodGet || request.Method == http.MethodHead
}

// DescribeRequest returns the method, host and path for a message or the audit log. It omits the query,
// which may contain a signature.
func DescribeRequest(request *http.Request) string {
	return textlimit.Truncate(request.Method, maxDescribedMethodBytes) + " " + DescribeHost(request) +
		textlimit.Truncate(request.URL.EscapedPath(), maxDescribedPathBytes)
}

// DescribeHost returns the normalized host of request, truncated for a message.
func DescribeHost(request *http.Request) string {
	return textlimit.Truncate(NormalizeHost(request), maxDescribedHostBytes)
}
