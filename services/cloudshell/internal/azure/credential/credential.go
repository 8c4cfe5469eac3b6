// Package credential selects the identity of a call, and provides its Azure tokens. It never falls back from one
// identity to another.
//
// Its errors are errcode errors, and contain no token.
package credential

import (
	"context"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

// TokenProvider provides the tokens of one identity. It is safe for concurrent use.
type TokenProvider interface {
	// GetToken returns a token for audience, which may be cached.
	GetToken(ctx context.Context, audience string) (string, error)
	// RefreshToken is GetToken without the cache, for use after Azure has rejected a token.
	RefreshToken(ctx context.Context, audience string) (string, error)
}

// NewDefaultProvider returns the identity of this process: the user's in single-process mode, and the service's in
// a pod. A nil credential selects DefaultAzureCredential, which is created on first use.
func NewDefaultProvider(credential azcore.TokenCredential, azureCloud cloud.Cloud, client *http.Client) TokenProvider {
	newCredential := func() (azcore.TokenCredential, error) {
		if credential != nil {
			return credential, nil
		}
		return azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{
			Cloud:     azureCloud.Authority,
			Transport: client,
		})
	}
	return newCachingProvider(newCredential, newNotSignedInError)
}

func newNotSignedInError(audience string, cause error) error {
	return errcode.AzureAuthFailed.Rejectf("Not signed in to Azure for %s. Run `az login` where azshelter runs, or in a "+
		"cluster check its workload identity, then try again. The credential reported: %s",
		audience, errcode.SanitizeText(cause.Error()))
}
