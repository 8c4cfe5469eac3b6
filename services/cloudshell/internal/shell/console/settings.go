package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/arm"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

const (
	settingsPath = "/providers/Microsoft.Portal/userSettings/cloudconsole" + portalAPIVersionQuery
	// providerPath is relative to a subscription.
	providerPath = "/providers/Microsoft.CloudShell?api-version=2022-12-01"
	// maxSubscriptionCount limits the search for an enabled subscription.
	maxSubscriptionCount = 1000
)

// Settings are the user's Cloud Shell settings, which the Azure portal also uses.
type Settings struct {
	SessionType       string
	NetworkType       string
	PreferredLocation string
	UserSubscription  string
}

type settingsResponse struct{ Properties Settings }

// GetOrCreateSettings returns the user's settings. If there are none and shouldCreate is set, it creates settings
// for an ephemeral session. It never changes existing settings.
func (c *Client) GetOrCreateSettings(ctx context.Context, shouldCreate bool) (Settings, error) {
	var response settingsResponse
	err := c.arm.Do(ctx, http.MethodGet, c.cloud.ARMEndpoint()+settingsPath, nil, &response)
	responseErr, ok := errors.AsType[*arm.ResponseError](err)
	if !ok || responseErr.StatusCode != http.StatusNotFound {
		return response.Properties, c.convertError(err)
	}
	if !shouldCreate {
		return Settings{}, errcode.NotOnboarded.Rejectf("This user has never set up Cloud Shell in this tenant. "+
			"Run `azshelter doctor --onboard`, or open Cloud Shell once at %s.", c.cloud.ShellURL)
	}
	return c.createSettings(ctx, cmp.Or(responseErr.Header.Get("x-ms-console-required-location"), c.cloud.DefaultRegion))
}

func (c *Client) createSettings(ctx context.Context, region string) (Settings, error) {
	subscriptions, err := c.arm.ListSubscriptions(ctx, maxSubscriptionCount)
	if err != nil {
		return Settings{}, c.convertError(err)
	}
	index := slices.IndexFunc(subscriptions, arm.Subscription.IsEnabled)
	if index < 0 {
		return Settings{}, errcode.NotOnboarded.Rejectf("Cloud Shell needs a subscription, and this user has no enabled one " +
			"in this tenant. Sign in to another with `az login --tenant TENANT`.")
	}
	var response settingsResponse
	err = c.arm.Do(ctx, http.MethodPut, c.cloud.ARMEndpoint()+settingsPath, jsonObject{"properties": jsonObject{
		"preferredOsType":    "linux",
		"preferredShellType": "bash",
		"preferredLocation":  region,
		"networkType":        "Default",
		"sessionType":        "Ephemeral",
		"userSubscription":   subscriptions[index].SubscriptionID,
		"vnetSettings":       jsonObject{},
	}}, &response)
	return response.Properties, c.convertError(err)
}

// CheckProvider returns an error if the subscription is not registered for the Microsoft.CloudShell resource provider.
func (c *Client) CheckProvider(ctx context.Context, subscriptionID string) error {
	var provider struct{ RegistrationState string }
	providerURL := c.cloud.ARMEndpoint() + "/subscriptions/" + url.PathEscape(subscriptionID) + providerPath
	if err := c.arm.Do(ctx, http.MethodGet, providerURL, nil, &provider); err != nil {
		return c.convertError(err)
	}
	if provider.RegistrationState != "Registered" {
		return newProviderNotRegisteredError(subscriptionID)
	}
	return nil
}
