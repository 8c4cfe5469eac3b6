package emulator

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"os"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
)

// Env returns the environment variables that make a subprocess use the emulator and
// authenticate through az. Append them to the rest of its environment.
func (a *Azure) Env() []string {
	env := append(a.buildProxyEnv(a.clientProxy, ""),
		// The default credential chain and region detection would both connect to the instance metadata address.
		"AZURE_TOKEN_CREDENTIALS=AzureCLICredential",
		"AZURE_REGIONAL_AUTHORITY_NAME=",
		"AZURE_AUTHORITY_HOST=https://"+a.cloud.loginHost+"/",
		"PATH="+a.binDir(clientHost)+string(os.PathListSeparator)+os.Getenv("PATH"),
	)
	if a.options.RealAz {
		env = append(env, a.buildRealAzEnv(a.clientAzConfigDir())...)
		env = append(env, "ACC_CLOUD=") // if it is set, az behaves as in Cloud Shell
	}
	return env
}

// Transport returns a new transport that uses the emulator's proxy and trusts only its CA.
func (a *Azure) Transport() *http.Transport {
	return &http.Transport{
		Proxy:           http.ProxyURL(&url.URL{Scheme: "http", Host: a.clientProxy}),
		TLSClientConfig: &tls.Config{RootCAs: a.roots},
	}
}

// Credential returns a credential that issues the user's tokens for any audience, as az does after az login.
func (a *Azure) Credential() azcore.TokenCredential { return userCredential{a} }

type userCredential struct{ azure *Azure }

func (c userCredential) GetToken(_ context.Context, request policy.TokenRequestOptions) (azcore.AccessToken, error) {
	if c.azure.options.SignedOut {
		return azcore.AccessToken{}, errors.New("not signed in: " + signedOutMessage)
	}
	if len(request.Scopes) != 1 {
		return azcore.AccessToken{}, errors.New("a token needs exactly one scope")
	}
	t := c.azure.tokens.issue(c.azure.user, parseAudience(request.Scopes[0]))
	return azcore.AccessToken{Token: t.raw, ExpiresOn: t.ExpiresAt.Time}, nil
}

// buildProxyEnv sets the variables in both upper and lower case, because programs differ in which they prefer.
func (a *Azure) buildProxyEnv(proxy, bypass string) []string {
	return []string{
		"HTTPS_PROXY=http://" + proxy, "https_proxy=http://" + proxy,
		"NO_PROXY=" + bypass, "no_proxy=" + bypass,
		"SSL_CERT_FILE=" + a.caFile,
	}
}
