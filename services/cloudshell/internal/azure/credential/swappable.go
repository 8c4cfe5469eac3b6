package credential

import (
	"context"
	"sync/atomic"

	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

var errNoProvider = errcode.AzureAuthFailed.Rejectf("azshelter no longer stores your Azure tokens. Try again.")

// SwappableProvider delegates to a provider that can be replaced. A job or a terminal that keeps running after its
// call uses it to get tokens from the caller's most recent call. The zero value returns an error.
type SwappableProvider struct {
	current atomic.Pointer[TokenProvider]
}

// Set replaces the provider.
func (p *SwappableProvider) Set(provider TokenProvider) { p.current.Store(&provider) }

// Clear removes the provider, and so releases its tokens.
func (p *SwappableProvider) Clear() { p.current.Store(nil) }

// GetToken implements [TokenProvider].
func (p *SwappableProvider) GetToken(ctx context.Context, audience string) (string, error) {
	if provider := p.current.Load(); provider != nil {
		return (*provider).GetToken(ctx, audience)
	}
	return "", errNoProvider
}

// RefreshToken implements [TokenProvider].
func (p *SwappableProvider) RefreshToken(ctx context.Context, audience string) (string, error) {
	if provider := p.current.Load(); provider != nil {
		return (*provider).RefreshToken(ctx, audience)
	}
	return "", errNoProvider
}
