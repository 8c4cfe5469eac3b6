// Package console opens a Cloud Shell terminal for one user. It provisions the console through Resource Manager,
// opens the WebSockets, and sends the console the tokens that commands need.
//
// Its exported methods return errcode errors. Tokens, terminal IDs and WebSocket URLs are credentials, and appear
// in no error.
package console

import (
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/arm"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/credential"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/timing"
)

// Config configures a [Client].
type Config struct {
	Cloud  cloud.Cloud
	Tokens credential.TokenProvider
	// Transport is cloned, so that [Client.CloseIdleConnections] affects no other user.
	Transport *http.Transport
	// Audiences are those for which commands may get tokens. Nil selects the cloud's default list.
	Audiences []string
	Timing    timing.Timing
	Logger    *slog.Logger
}

// Client acts for one user. It is safe for concurrent use.
type Client struct {
	cloud     cloud.Cloud
	audiences []string
	timing    timing.Timing
	logger    *slog.Logger
	transport *http.Transport
	tokens    credential.TokenProvider
	arm       *arm.Client
	// cachedTerminal was reserved by UseRunningConsole, or its WebSocket could not be opened.
	cachedTerminal atomic.Pointer[unattachedTerminal]
	// reservationLock serializes UseRunningConsole.
	reservationLock *semaphore.Weighted

	mu sync.Mutex // guards validatedTokenHashes
	// validatedTokenHashes are those of the last few tokens that Azure accepted in ValidateToken.
	validatedTokenHashes []string
}

// jsonObject is a request body.
type jsonObject = map[string]any

// NewClient does no I/O and requests no token.
func NewClient(config Config) *Client {
	audiences := config.Audiences
	if audiences == nil {
		audiences = append([]string{config.Cloud.ARMAudience}, config.Cloud.DataAudiences...)
	}
	transport := config.Transport.Clone()
	return &Client{
		cloud:     config.Cloud,
		audiences: audiences,
		timing:    config.Timing,
		logger:    config.Logger,
		transport: transport,
		tokens:    config.Tokens,
		arm: arm.NewClient(arm.Config{
			Cloud:      config.Cloud,
			Tokens:     config.Tokens,
			Transport:  transport,
			RetryDelay: config.Timing.RetryDelay,
			Logger:     config.Logger,
		}),
		reservationLock: semaphore.NewWeighted(1),
	}
}

// CloseIdleConnections makes the next request open a new connection.
func (c *Client) CloseIdleConnections() {
	c.transport.CloseIdleConnections()
}
