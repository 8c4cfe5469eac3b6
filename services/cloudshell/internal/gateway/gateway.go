// Package gateway is the HTTPS proxy between a sandboxed tool, such as az, and Azure. The tool has only placeholder
// tokens and no other network. The gateway terminates TLS, denies the requests that the caller's policy does not
// allow, and adds the real token to the rest.
//
//	g := gateway.New(armroute.New(azureCloud, transport), armroute.NewTokenEndpoint(azureCloud))
//	session := g.Open(gateway.AccessPolicy{Tokens: tokens, ReadOnly: true})
//	session.Serve(ctx, tunnelListener)
//	auditedRequests := session.Requests()
//
// It authorizes HTTP requests, never command lines, so the policy is enforced whatever runs in the sandbox.
// Everything that is specific to a host is in a [Route].
package gateway

import (
	"sync"

	"github.com/azshelter/azshelter/internal/pki"
)

// Placeholder is the tool's refresh token, and the suffix of its access tokens.
const Placeholder = "azshelter-placeholder"

// Gateway is shared by all callers.
type Gateway struct {
	routes []Route
	// getCA creates the CA on first use.
	getCA func() (*pki.CA, error)
}

// New returns a gateway that gives each request to the first of routes that matches its host, and denies a request
// that matches none.
func New(routes ...Route) *Gateway {
	return &Gateway{routes: routes, getCA: sync.OnceValues(newCA)}
}

// Open returns a session with an empty request log.
func (g *Gateway) Open(policy AccessPolicy) *Session {
	return &Session{gateway: g, policy: policy}
}

// Close closes the routes' idle upstream connections.
func (g *Gateway) Close() {
	for _, route := range g.routes {
		if closer, ok := route.(interface{ CloseIdleConnections() }); ok {
			closer.CloseIdleConnections()
		}
	}
}

func (g *Gateway) findRoute(host string) (Route, bool) {
	for _, route := range g.routes {
		if route.MatchesHost(host) {
			return route, true
		}
	}
	return nil, false
}
