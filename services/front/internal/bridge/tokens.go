package bridge

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/tokencache"
	"github.com/azshelter/azshelter/services/front/internal/httptransport"
)

const (
	// minTokenTTL is under 5 minutes, because az returns its cached token until 5 minutes before expiry.
	minTokenTTL = 4 * time.Minute
	// optionalErrorTTL is the interval between attempts for an optional audience that the user has no access to.
	optionalErrorTTL = 5 * time.Minute
	maxMetadataBytes = 1 << 20

	// bearerKey is the cache key of the bearer token. The other keys are audiences.
	bearerKey = ""
)

// TokenProvider obtains and caches the tokens that the user supplies to the endpoint.
type TokenProvider struct {
	Endpoint *url.URL
	HTTP     *http.Client
	// Login is the credential of the user's az login.
	Login azcore.TokenCredential
	// File contains the bearer token. If it is empty, the token comes from Login.
	File string
	// Scope is the bearer token's scope. If it is empty, it is read from the endpoint's metadata.
	Scope string
	// Audiences are those whose tokens are sent with an Azure request. Only the first is required.
	Audiences []string

	initOnce                     sync.Once
	requiredCache, optionalCache *tokencache.Cache
}

func (t *TokenProvider) initCaches() {
	t.requiredCache = &tokencache.Cache{Fetch: t.fetchToken, MinTokenTTL: minTokenTTL}
	t.optionalCache = &tokencache.Cache{Fetch: t.fetchToken, MinTokenTTL: minTokenTTL, ErrorTTL: optionalErrorTTL}
}

// setHeaders sets Authorization and, if isAzureRequest, one Azure-Token for each audience that has a token.
// It fetches the tokens concurrently.
func (t *TokenProvider) setHeaders(ctx context.Context, header http.Header, isAzureRequest bool) error {
	t.initOnce.Do(t.initCaches)
	// Cancelling this request does not kill az, because other requests need the same tokens.
	ctx = context.WithoutCancel(ctx)
	var audiences []string
	if isAzureRequest {
		audiences = t.Audiences
	}
	tokens := make([]string, len(audiences))
	errs := make([]error, len(audiences))
	var fetches sync.WaitGroup
	for i, audience := range audiences {
		cache := t.optionalCache
		if i == 0 {
			cache = t.requiredCache
		}
		fetches.Go(func() { tokens[i], errs[i] = cache.Get(ctx, audience) })
	}
	bearerToken, err := t.getBearerToken(ctx)
	fetches.Wait()
	if err != nil {
		return err
	}
	header.Set("Authorization", "Bearer "+bearerToken)
	for i, audience := range audiences {
		if errs[i] == nil {
			header.Add(httptransport.AzureTokenHeader, audience+"="+tokens[i])
		} else if i == 0 {
			return errs[i]
		}
	}
	return nil
}

func (t *TokenProvider) getBearerToken(ctx context.Context) (string, error) {
	if t.File != "" {
		return auth.ReadToken(t.File)
	}
	return t.requiredCache.Get(ctx, bearerKey)
}

// evictBearerToken may be called only after setHeaders.
func (t *TokenProvider) evictBearerToken() { t.requiredCache.Delete(bearerKey) }

func (t *TokenProvider) fetchToken(ctx context.Context, key string) (azcore.AccessToken, error) {
	scope, err := t.findScope(ctx, key)
	if err != nil {
		return azcore.AccessToken{}, err
	}
	token, err := t.Login.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}})
	if err != nil {
		return azcore.AccessToken{}, fmt.Errorf("no token for %s: run `az login --scope %s`. az reported: %w", scope, scope, err)
	}
	return token, nil
}

func (t *TokenProvider) findScope(ctx context.Context, key string) (string, error) {
	switch {
	case key != bearerKey:
		return key + "/.default", nil
	case t.Scope != "":
		return t.Scope, nil
	}
	return t.discoverBearerScope(ctx)
}

// discoverBearerScope reads the endpoint's protected resource metadata. It accepts only a scope under the endpoint's
// origin or under api://, because the endpoint could otherwise obtain the user's token for any service.
func (t *TokenProvider) discoverBearerScope(ctx context.Context) (string, error) {
	origin := t.Endpoint.Scheme + "://" + t.Endpoint.Host
	metadataURL := origin + httptransport.MetadataPath + t.Endpoint.EscapedPath()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, metadataURL, nil)
	if err != nil {
		return "", err
	}
	response, err := t.HTTP.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var metadata oauthex.ProtectedResourceMetadata
	_ = json.NewDecoder(io.LimitReader(response.Body, maxMetadataBytes)).Decode(&metadata)
	for _, scope := range metadata.ScopesSupported {
		resource, _, _ := strings.CutLast(scope, "/")
		isApplicationScope := strings.HasPrefix(scope, "api://") && len(resource) > len("api://")
		if isApplicationScope || strings.HasPrefix(scope, origin+"/") {
			return resource + "/.default", nil // az requests a token for a whole resource.
		}
	}
	return "", fmt.Errorf("%s advertises no Entra ID scope of its own: pass --scope, or --token-file with an API key", t.Endpoint)
}
