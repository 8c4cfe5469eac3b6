package front

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/azshelter/azshelter/internal/loopback"
	"github.com/azshelter/azshelter/services/front/internal/bridge"
	"github.com/azshelter/azshelter/services/front/internal/stdio"
)

// Remote is a hosted MCP endpoint and the options for authenticating to it.
type Remote struct {
	URL *url.URL
	TLS *tls.Config
	// TokenFile contains the bearer token. If it is empty, the token is requested from the Azure CLI.
	TokenFile string
	// Scope is the scope of that request. If it is empty, the scope that the endpoint advertises is used.
	Scope string
	// Tenant is the Entra tenant. If it is empty, the tenant of the Azure CLI's current account is used.
	Tenant string
	// Audiences are the resources for which the user's Azure tokens are sent with each Azure tool call.
	Audiences []string
}

// Connect starts a goroutine that relays a stdio client's messages to the endpoint. Cancelling ctx aborts the
// requests in flight.
func (r Remote) Connect(ctx context.Context, in io.Reader, out io.Writer) (*StdioConnection, error) {
	isLoopbackHTTP := r.URL.Scheme == "http" && loopback.IsHost(r.URL.Host)
	if r.URL.Host == "" || r.URL.Scheme != "https" && !isLoopbackHTTP {
		return nil, fmt.Errorf(
			"%q must be an https address, such as https://azshelter.example.com/mcp, because it receives your tokens",
			r.URL.Redacted())
	}
	credential, err := azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{TenantID: r.Tenant})
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = r.TLS
	client := &http.Client{
		Transport: transport,
		// Following a redirect would send the tokens to a URL that the user did not specify.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}

	connection := stdio.New(in, out, maxRequestBytes)
	tokens := &bridge.TokenProvider{
		Endpoint:  r.URL,
		HTTP:      client,
		Login:     credential,
		File:      r.TokenFile,
		Scope:     r.Scope,
		Audiences: r.Audiences,
	}
	relay := &bridge.Bridge{Client: connection, Endpoint: r.URL.String(), HTTP: client, Tokens: tokens}
	go relay.Run(ctx)
	return connection, nil
}
