package credential

import (
	"context"
	"net/http"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

// maxBearerTokenCount lets several clients of one caller, each with its own bearer token, alternate without
// an exchange for every call.
const maxBearerTokenCount = 8

// Application is the service's app registration in Entra ID. The on-behalf-of flow requires ClientID and TokenFile.
type Application struct {
	ClientID string
	// TokenFile contains the workload identity's token, which is the client assertion for ClientID.
	TokenFile string
	Cloud     cloud.Cloud
	HTTP      *http.Client
}

// OnBehalfOfCache stores, across calls, the Azure tokens for which one caller's bearer tokens were exchanged.
// The zero value is an empty cache.
type OnBehalfOfCache struct {
	mu        sync.Mutex                  // guards providers
	providers map[string]*cachingProvider // by bearer token
}

// getProvider returns nil if application cannot act on behalf of principal.
func (c *OnBehalfOfCache) getProvider(application Application, principal admission.Principal) TokenProvider {
	// Without a user assertion, azidentity would request the application's own token.
	if application.ClientID == "" || application.TokenFile == "" || !principal.Caller.IsDelegated || principal.Token == "" {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if provider, ok := c.providers[principal.Token]; ok {
		return provider
	}
	if c.providers == nil || len(c.providers) == maxBearerTokenCount {
		c.providers = map[string]*cachingProvider{}
	}
	newCredential := func() (azcore.TokenCredential, error) { return application.newOnBehalfOfCredential(principal) }
	provider := newCachingProvider(newCredential, newExchangeError)
	c.providers[principal.Token] = provider
	return provider
}

// Clear evicts all tokens.
func (c *OnBehalfOfCache) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.providers = nil
}

func (a Application) newOnBehalfOfCredential(principal admission.Principal) (azcore.TokenCredential, error) {
	return azidentity.NewOnBehalfOfCredentialWithClientAssertions(principal.Caller.Tenant, a.ClientID, principal.Token,
		func(context.Context) (string, error) { return auth.ReadToken(a.TokenFile) },
		&azidentity.OnBehalfOfCredentialOptions{Cloud: a.Cloud.Authority, Transport: a.HTTP})
}

func newExchangeError(audience string, cause error) error {
	return errcode.AzureAuthFailed.Rejectf("Entra ID issued no token for %s to azshelter on your behalf. Ask an "+
		"administrator to consent to that for azshelter's application, or %s. Entra ID reported: %s",
		audience, formatTokenHint(audience), errcode.SanitizeText(cause.Error()))
}
