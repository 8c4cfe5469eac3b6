package toolrunner

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/arm"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/credential"
	"github.com/azshelter/azshelter/services/cloudshell/internal/gateway"
)

const (
	// azClientID is the key under which az looks up its refresh token. It is never sent to Entra ID.
	azClientID = "04b07795-8ddb-461a-bbee-02f9e1bf7b46"

	accountTTL = 5 * time.Minute
	// maxSubscriptionCount keeps the files within the 1 MiB that exec accepts.
	maxSubscriptionCount = 2000
)

// cachedAccount contains the files that `az login` would write, with a placeholder for the refresh token.
type cachedAccount struct {
	homeAccountID string
	creationTime  time.Time
	files         map[string][]byte
}

type jsonObject = map[string]any

// getAccountFiles returns az's configuration files by name. It lists the subscriptions again after accountTTL,
// or if tokens belongs to another identity than the cached files.
func (c *CallerJobs) getAccountFiles(ctx context.Context, tokens credential.TokenProvider) (map[string][]byte, error) {
	azureCloud := c.runner.cloud
	token, err := tokens.GetToken(ctx, azureCloud.ARMAudience)
	if err != nil {
		return nil, err
	}
	claims, _ := credential.ParseUnverifiedClaims(token)
	homeAccountID := claims.ObjectID + "." + claims.Tenant
	cached := c.account.Load()
	if cached != nil && cached.homeAccountID == homeAccountID && time.Since(cached.creationTime) < accountTTL {
		return cached.files, nil
	}

	session := c.runner.gateway.Open(gateway.AccessPolicy{Tokens: tokens, ReadOnly: true})
	reader := arm.Reader{Cloud: azureCloud, Session: session}
	subscriptions, err := reader.ListSubscriptions(ctx, maxSubscriptionCount)
	if err != nil {
		return nil, err
	}
	userName := cmp.Or(claims.PrincipalName, claims.UniqueName, claims.Application, claims.ObjectID)
	files := map[string][]byte{
		"azureProfile.json":     encodeProfile(azureCloud, userName, claims.Tenant, subscriptions),
		"msal_token_cache.json": encodeTokenCache(azureCloud, userName, homeAccountID, claims),
	}
	c.account.Store(&cachedAccount{homeAccountID: homeAccountID, creationTime: time.Now(), files: files})
	return files, nil
}

func encodeProfile(azureCloud cloud.Cloud, userName, tenantID string, subscriptions []arm.Subscription) []byte {
	if len(subscriptions) == 0 {
		// `az login --allow-no-subscriptions` writes this entry, which `az ad` requires.
		subscriptions = []arm.Subscription{
			{SubscriptionID: tenantID, DisplayName: "N/A(tenant level account)", State: "Enabled", TenantID: tenantID},
		}
	}
	defaultIndex := max(0, slices.IndexFunc(subscriptions, arm.Subscription.IsEnabled))
	var entries []jsonObject
	for index, subscription := range subscriptions {
		entries = append(entries, jsonObject{
			"id":              subscription.SubscriptionID,
			"name":            subscription.DisplayName,
			"state":           subscription.State,
			"isDefault":       index == defaultIndex,
			"tenantId":        tenantID,
			"homeTenantId":    subscription.TenantID,
			"environmentName": azureCloud.Name,
			"user":            jsonObject{"name": userName, "type": "user"},
		})
	}
	// Without installationId, az rewrites the file while concurrent az processes read it.
	encoded, _ := json.Marshal(jsonObject{"installationId": tenantID, "subscriptions": entries})
	return encoded
}

// encodeTokenCache uses the cache format that all MSAL libraries share.
func encodeTokenCache(azureCloud cloud.Cloud, userName, homeAccountID string, claims credential.Claims) []byte {
	authorityHost := azureCloud.AuthorityHost()
	account := jsonObject{
		"home_account_id":  homeAccountID,
		"environment":      authorityHost,
		"realm":            claims.Tenant,
		"local_account_id": claims.ObjectID,
		"username":         userName,
		"authority_type":   "MSSTS",
	}
	refreshToken := jsonObject{
		"home_account_id": homeAccountID,
		"environment":     authorityHost,
		"client_id":       azClientID,
		"credential_type": "RefreshToken",
		"secret":          gateway.Placeholder,
	}
	keyPrefix := homeAccountID + "-" + authorityHost + "-"
	encoded, _ := json.Marshal(jsonObject{
		"Account":      jsonObject{keyPrefix + claims.Tenant: account},
		"RefreshToken": jsonObject{keyPrefix + "refreshtoken-" + azClientID + "--": refreshToken},
	})
	return encoded
}
