package main

import (
	"context"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/azshelter/azshelter/cmd/azshelter/internal/lifecycle"
	"github.com/azshelter/azshelter/internal/pki"
	"github.com/azshelter/azshelter/services/front"
)

const (
	connectGracePeriod = time.Second
	// connectDrainTimeout is longer than stdioDrainTimeout because requesting a token runs az, which takes seconds.
	connectDrainTimeout = 30 * time.Second
)

type connectCommand struct {
	URL *url.URL `arg:"" help:"The endpoint, such as https://azshelter.example.com/mcp."`

	TLSCA string `name:"tls-ca" type:"path" placeholder:"FILE" help:"The CA bundle for the endpoint, instead of the system's."`

	TokenFile string `type:"path" placeholder:"FILE" help:"A file with an API key or token, instead of az login."`

	Scope string `help:"The OAuth scope to request, instead of the one that the endpoint advertises."`

	Tenant string `env:"AZSHELTER_TENANT,AZURE_TENANT_ID" help:"The Entra tenant. Default: that of az's account."`

	Audiences stringList `default:"${audiences}" help:"Token audiences for Azure calls, or none. Only the first is required."`
}

func (c connectCommand) Run(ctx context.Context) error {
	tlsConfig, err := pki.LoadClientTLSConfig(c.TLSCA)
	if err != nil {
		return err
	}
	remote := front.Remote{
		URL:       c.URL,
		TLS:       tlsConfig,
		TokenFile: c.TokenFile,
		Scope:     c.Scope,
		Tenant:    c.Tenant,
		Audiences: c.Audiences,
	}
	if slices.Equal(c.Audiences, stringList{"none"}) {
		remote.Audiences = nil
	}
	manager := lifecycle.NewManager(ctx, connectGracePeriod)
	defer manager.Shutdown()
	bridgeCtx, cancelBridge := context.WithCancel(ctx)
	manager.AddCloser(cancelBridge)
	connection, err := remote.Connect(bridgeCtx, os.Stdin, os.Stdout)
	if err != nil {
		return err
	}
	return serveStdio(ctx, manager, connection, connectDrainTimeout)
}
