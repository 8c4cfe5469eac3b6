package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/azshelter/azshelter/cmd/azshelter/internal/lifecycle"
	"github.com/azshelter/azshelter/services/front"
)

// httpFlags configure the MCP endpoint of the http and serve front commands.
type httpFlags struct {
	Port uint16 `env:"AZSHELTER_PORT,PORT" default:"3000" help:"The port on localhost."`

	Listen string `placeholder:"HOST:PORT" help:"Overrides localhost and --port. A non-loopback address needs authentication."`

	PublicURL *url.URL `name:"public-url" placeholder:"URL" help:"The MCP endpoint's external URL, if a proxy changes the host."`

	ShutdownDelay time.Duration `default:"0s" help:"@shutdown-delay"`

	Listener listenerFlags `embed:""`
}

// serveHTTP blocks until a shutdown signal arrives or the server fails.
func (f httpFlags) serveHTTP(rt *serverRuntime, mcpServer *front.Server) error {
	if err := normalizePublicURL(f.PublicURL); err != nil {
		return err
	}
	address := cmp.Or(f.Listen, fmt.Sprint("localhost:", f.Port))
	tlsConfig, err := f.Listener.loadTLSConfig(rt, address)
	if err != nil {
		return err
	}
	server := lifecycle.WithShutdownDelay(mcpServer.NewHTTPServer(f.PublicURL), f.ShutdownDelay)
	httpEndpoint := endpoint{
		server:    server,
		serve:     server.Serve,
		address:   address,
		tlsConfig: tlsConfig,
		urlFormat: "http://%s/mcp",
	}
	if tlsConfig != nil {
		tlsConfig.NextProtos = []string{"h2", "http/1.1"}
		httpEndpoint.urlFormat = "https://%s/mcp"
		httpEndpoint.serve = func(listener net.Listener) error { return server.Serve(tls.NewListener(listener, tlsConfig)) }
	}
	return f.Listener.listenAndServe(rt, httpEndpoint)
}

// normalizePublicURL validates publicURL, which may be nil, and sets its path to /mcp if it has none.
func normalizePublicURL(publicURL *url.URL) error {
	if publicURL == nil {
		return nil
	}
	if publicURL.Host == "" || publicURL.Scheme != "https" && publicURL.Scheme != "http" {
		return fmt.Errorf("AZSHELTER_PUBLIC_URL must be an absolute URL, such as https://azshelter.example.com/mcp, not %q",
			publicURL.Redacted())
	}
	if len(publicURL.Path) <= 1 {
		publicURL.Path = "/mcp"
	}
	return nil
}
