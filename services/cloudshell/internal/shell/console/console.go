package console

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/timing"
)

const (
	portalAPIVersionQuery = "?api-version=2023-02-01-preview"
	consolePath           = "/providers/Microsoft.Portal/consoles/default" + portalAPIVersionQuery
)

// Console is the user's Cloud Shell container, identified by the URL that Resource Manager returned.
type Console struct {
	baseURL *url.URL
}

// Host returns the console's host name, which unlike its path is not secret.
func (c Console) Host() string { return c.baseURL.Hostname() }

func (c Console) buildURL(path string) string { return c.baseURL.JoinPath(path).String() }

// buildSocketURL replaces the socketUri that the console returns, which does not work behind Azure Relay.
func (c Console) buildSocketURL(terminalID string) string {
	path := strings.TrimSuffix(c.baseURL.EscapedPath(), "/")
	if strings.Contains(strings.ToLower(c.Host()), ".servicebus.") {
		path = "/$hc" + path
	}
	return "wss://" + c.baseURL.Host + path + "/terminals/" + url.PathEscape(terminalID)
}

// parseConsoleURL reports whether rawURL is an https URL in the cloud's ConsoleDomains. Any Azure customer can own
// a host there, so the check is sufficient only for a URL that Resource Manager returned.
func parseConsoleURL(azureCloud cloud.Cloud, rawURL string) (*url.URL, bool) {
	parsed, err := url.Parse(rawURL)
	if err != nil || parsed.Scheme != "https" || parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "" {
		return nil, false
	}
	isInDomain := slices.ContainsFunc(azureCloud.ConsoleDomains, func(domain string) bool {
		return strings.HasSuffix(strings.ToLower(parsed.Hostname()), domain)
	})
	return parsed, isInDomain && (parsed.Port() == "" || parsed.Port() == "443")
}

// consoleResponse is Resource Manager's console resource.
type consoleResponse struct {
	Properties struct{ ProvisioningState, URI string }
}

func (c *Client) validateConsole(rawURL string) (Console, error) {
	baseURL, isTrusted := parseConsoleURL(c.cloud, rawURL)
	if !isTrusted {
		return Console{}, errcode.ConsoleUnusable.Rejectf("Azure returned a console URL that is not Cloud Shell's " +
			"in this cloud, so no token was sent there. Check which cloud azshelter is configured to use.")
	}
	return Console{baseURL}, nil
}

// ProvisionConsole returns the user's console. If it is not running, ProvisionConsole starts it and waits.
func (c *Client) ProvisionConsole(ctx context.Context) (Console, error) {
	var response consoleResponse
	body := jsonObject{"properties": jsonObject{"osType": "linux"}}
	if err := c.arm.Do(ctx, http.MethodPut, c.cloud.ARMEndpoint()+consolePath, body, &response); err != nil {
		return Console{}, c.diagnoseProvisioningError(ctx, err)
	}
	deadline := time.Now().Add(c.timing.StartTimeout)
	for time.Now().Before(deadline) {
		state := response.Properties.ProvisioningState
		switch strings.ToLower(state) {
		case "succeeded":
			return c.validateConsole(response.Properties.URI)
		case "failed", "canceled":
			return Console{}, c.newRestartRequiredError("Azure could not start Cloud Shell (" + state + ").")
		}
		if err := timing.Sleep(ctx, c.timing.RetryDelay); err != nil {
			return Console{}, c.convertError(err)
		}
		if err := c.arm.Do(ctx, http.MethodGet, c.cloud.ARMEndpoint()+consolePath, nil, &response); err != nil {
			return Console{}, c.convertError(err)
		}
	}
	return Console{}, c.newStartTimeoutError()
}

// diagnoseProvisioningError checks for the two causes of err that have no documented error code:
// missing user settings, and an unregistered resource provider.
func (c *Client) diagnoseProvisioningError(ctx context.Context, err error) error {
	err = c.convertError(err)
	if code := errcode.GetCode(err); code != errcode.ConsoleUnusable && code != errcode.ProviderNotRegistered {
		return err
	}
	settings, cause := c.GetOrCreateSettings(ctx, false)
	if cause == nil && settings.UserSubscription != "" {
		cause = c.CheckProvider(ctx, settings.UserSubscription)
	}
	if code := errcode.GetCode(cause); code == errcode.NotOnboarded || code == errcode.ProviderNotRegistered {
		return cause
	}
	return err
}
