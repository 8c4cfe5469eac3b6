package credential

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

const maxHeaderTokenCount = 16

// CallerProvider is an authenticated caller's identity for one call. For each audience it provides the token from
// the call's Azure-Token header, or else one from the on-behalf-of flow.
type CallerProvider struct {
	cloud        cloud.Cloud
	headerTokens map[string]azcore.AccessToken // by [cloud.Cloud.AudienceKey]
	// onBehalfOf is nil if the caller's bearer token cannot be exchanged.
	onBehalfOf TokenProvider
}

// ParseCallerTokens parses the values of a call's Azure-Token headers, and checks that they belong to principal.
// Each value is TOKEN or AUDIENCE=TOKEN, and a proxy may have joined several with commas.
func (a Application) ParseCallerTokens(
	principal admission.Principal, headers []string, cache *OnBehalfOfCache,
) (*CallerProvider, error) {
	values := strings.FieldsFunc(strings.Join(headers, ","), func(r rune) bool { return r == ',' })
	if len(values) > maxHeaderTokenCount {
		return nil, errcode.InvalidRequest.Rejectf(
			"The call has %d tokens in Azure-Token, and the limit is %d.", len(values), maxHeaderTokenCount)
	}
	provider := &CallerProvider{
		cloud:        a.Cloud,
		headerTokens: map[string]azcore.AccessToken{},
		onBehalfOf:   cache.getProvider(a, principal),
	}
	for _, value := range values {
		audience, token := splitHeaderValue(value)
		claims, ok := ParseUnverifiedClaims(token)
		if !ok || audience == "" && len(claims.Audience) != 1 {
			return nil, errcode.AzureAuthFailed.Rejectf("An Azure-Token header does not contain an access token from Entra ID. " +
				"Send the output of `az account get-access-token --query accessToken --output tsv`.")
		}
		if err := checkOwner(claims, principal.Caller); err != nil {
			return nil, err
		}
		if audience == "" {
			audience = claims.Audience[0]
		}
		provider.headerTokens[a.Cloud.AudienceKey(audience)] = azcore.AccessToken{Token: token, ExpiresOn: claims.ExpiresAt.Time}
	}
	return provider, nil
}

// splitHeaderValue parses [AUDIENCE=][Bearer ]TOKEN.
func splitHeaderValue(value string) (audience, token string) {
	audience, token, hasAudience := strings.Cut(strings.TrimSpace(value), "=")
	if !hasAudience {
		token = audience
		audience = ""
	}
	if unprefixed := auth.ParseBearerToken(token); unprefixed != "" {
		token = unprefixed
	}
	return audience, token
}

func checkOwner(claims Claims, caller *auth.Caller) error {
	if caller.AzureUser == "" {
		return errcode.AzureNotAllowed.Rejectf("The policy has no Azure identity for %s, so azshelter cannot check that the "+
			"token in Azure-Token is your own. Authenticate through Entra ID, or ask the operator to give your API key an azureUser.",
			caller.Name)
	}
	isSameUser := strings.EqualFold(claims.ObjectID, caller.AzureUser)
	isSameTenant := caller.Tenant == "" || strings.EqualFold(claims.Tenant, caller.Tenant)
	if !isSameUser || !isSameTenant {
		return errcode.AzureNotAllowed.Rejectf("A token in Azure-Token is not your own: it names another user or tenant than %s. "+
			"Run `az login` as that user, in that tenant.", caller.Name)
	}
	return nil
}

// CheckAudience returns an error if p cannot provide a token for audience. It sends no request, so GetToken may still fail.
func (p *CallerProvider) CheckAudience(audience string) error {
	token, isInHeader := p.headerTokens[p.cloud.AudienceKey(audience)]
	switch {
	case isInHeader && time.Now().After(token.ExpiresOn):
		return errcode.AzureAuthFailed.Rejectf("The token for %s in Azure-Token has expired. Send a new one.", audience)
	case !isInHeader && p.onBehalfOf == nil:
		return errcode.AzureAuthFailed.Rejectf("There is no Azure token for %s, and azshelter cannot get one on your behalf. "+
			"To supply one, %s.", audience, formatTokenHint(audience))
	}
	return nil
}

// GetToken implements [TokenProvider].
func (p *CallerProvider) GetToken(ctx context.Context, audience string) (string, error) {
	return p.selectToken(audience, func() (string, error) { return p.onBehalfOf.GetToken(ctx, audience) })
}

// RefreshToken implements [TokenProvider]. A token from a header cannot be refreshed, and is returned again.
func (p *CallerProvider) RefreshToken(ctx context.Context, audience string) (string, error) {
	return p.selectToken(audience, func() (string, error) { return p.onBehalfOf.RefreshToken(ctx, audience) })
}

// selectToken returns the header's token for audience, or else the result of exchangeToken.
func (p *CallerProvider) selectToken(audience string, exchangeToken func() (string, error)) (string, error) {
	if err := p.CheckAudience(audience); err != nil {
		return "", err
	}
	if token, ok := p.headerTokens[p.cloud.AudienceKey(audience)]; ok {
		return token.Token, nil
	}
	return exchangeToken()
}

func formatTokenHint(audience string) string {
	return fmt.Sprintf("use `azshelter connect`, or send the token from `az account get-access-token --resource %s` "+
		"in an Azure-Token header", audience)
}
