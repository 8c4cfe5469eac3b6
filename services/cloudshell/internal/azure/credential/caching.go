package credential

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/azshelter/azshelter/internal/telemetry"
	"github.com/azshelter/azshelter/internal/tokencache"
)

const minTokenTTL = 5 * time.Minute

// cachingProvider is the [TokenProvider] for an Azure SDK credential.
type cachingProvider struct {
	getCredential func() (azcore.TokenCredential, error)
	newError      func(audience string, cause error) error
	cache         tokencache.Cache
}

// newCachingProvider calls newCredential once, on first use. newError formats the credential's errors for the caller.
func newCachingProvider(
	newCredential func() (azcore.TokenCredential, error), newError func(audience string, cause error) error,
) *cachingProvider {
	p := &cachingProvider{getCredential: sync.OnceValues(newCredential), newError: newError}
	p.cache = tokencache.Cache{Fetch: p.fetchToken, MinTokenTTL: minTokenTTL}
	return p
}

func (p *cachingProvider) GetToken(ctx context.Context, audience string) (string, error) {
	token, err := p.cache.Get(ctx, audience)
	return token, p.convertContextError(audience, err)
}

func (p *cachingProvider) RefreshToken(ctx context.Context, audience string) (string, error) {
	token, err := p.cache.Refresh(ctx, audience)
	return token, p.convertContextError(audience, err)
}

func (p *cachingProvider) convertContextError(audience string, err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return p.newError(audience, err)
	}
	return err
}

func (p *cachingProvider) fetchToken(ctx context.Context, audience string) (azcore.AccessToken, error) {
	return telemetry.WithSpan(ctx, "azure token", func(ctx context.Context) (azcore.AccessToken, error) {
		credential, err := p.getCredential()
		if err != nil {
			return azcore.AccessToken{}, p.newError(audience, err)
		}
		token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{audience + "/.default"}})
		if err != nil {
			return azcore.AccessToken{}, p.newError(audience, err)
		}
		return token, nil
	})
}
