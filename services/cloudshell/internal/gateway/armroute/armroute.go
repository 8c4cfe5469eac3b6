// Package armroute has the gateway's routes for az. [Route] forwards to Resource Manager (ARM), Microsoft Graph,
// Log Analytics, Key Vault and Storage. [TokenEndpoint] emulates Entra ID.
//
// The hosts and their token audiences are listed in [cloud.Cloud.LookupAudience].
package armroute

import (
	"net/http"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/gateway"
)

const maxIdleConnsPerHost = 32

// Route is the [gateway.Route] for Azure's hosts.
type Route struct {
	cloud     cloud.Cloud
	transport *http.Transport
}

// New returns a route that reaches azureCloud over a clone of transport.
func New(azureCloud cloud.Cloud, transport *http.Transport) *Route {
	transport = transport.Clone()
	// A blob that is stored compressed must reach az unmodified.
	transport.DisableCompression = true
	transport.MaxIdleConnsPerHost = maxIdleConnsPerHost
	return &Route{cloud: azureCloud, transport: transport}
}

// MatchesHost implements [gateway.Route].
func (r *Route) MatchesHost(host string) bool {
	audience, _ := r.cloud.LookupAudience(host)
	return audience != ""
}

// Authorize implements [gateway.Route].
func (r *Route) Authorize(policy gateway.AccessPolicy, request *http.Request) (gateway.Authorization, error) {
	host := gateway.NormalizeHost(request)
	audience, isCustomerHost := r.cloud.LookupAudience(host)
	readOnlyErr := checkReadOnly(r.cloud, request)
	authorization := gateway.Authorization{
		Audience:  audience,
		SkipAudit: host == r.cloud.ARMHost && request.Method != http.MethodPost && readOnlyErr == nil,
	}
	isHost := func(allowed string) bool { return strings.EqualFold(allowed, host) }
	switch {
	case policy.ReadOnly && readOnlyErr != nil:
		return gateway.Authorization{}, errcode.AzureNotAllowed.Rejectf(
			"Access is read-only and %v, so azshelter denied %s. An equivalent command will also be denied.",
			readOnlyErr, gateway.DescribeRequest(request))
	case policy.ReadOnly:
		authorization.AllowedHeaders = readOnlyHeaders
	case isCustomerHost && !slices.ContainsFunc(policy.Hosts, isHost):
		return gateway.Authorization{}, errcode.AzureNotAllowed.Rejectf(
			"azshelter denied a request to %s. Any Azure customer can own such a host, so it is reachable only "+
				"if the operator names it in your profile's azureHosts.", gateway.DescribeHost(request))
	case request.Method == http.MethodTrace || request.Method == http.MethodConnect || request.Header.Get("Upgrade") != "":
		return gateway.Authorization{}, errcode.AzureNotAllowed.Rejectf(
			"azshelter denied %s, since it forwards no TRACE, CONNECT or Upgrade requests.", gateway.DescribeRequest(request))
	}
	return authorization, nil
}

// Transport implements [gateway.Route]. All sessions share one connection pool.
func (r *Route) Transport(*gateway.Session) http.RoundTripper { return r.transport }

// FilterResponse implements [gateway.Route]. It redacts secrets for a read-only session.
func (r *Route) FilterResponse(session *gateway.Session, request *http.Request, response *http.Response) error {
	if !session.Policy().ReadOnly {
		return nil
	}
	r.redactLocation(session, response.Header)
	return redactBody(session, request, response)
}

// CloseIdleConnections closes the idle connections to Azure.
func (r *Route) CloseIdleConnections() { r.transport.CloseIdleConnections() }
