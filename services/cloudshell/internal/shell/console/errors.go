package console

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/azshelter/azshelter/internal/panics"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/arm"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

// convertError converts the error of a request or a WebSocket to an errcode error that names the cause and the
// remediation. It returns nil for nil.
func (c *Client) convertError(err error) error {
	_, isConverted := errors.AsType[*errcode.Error](err)
	if err == nil || isConverted || errors.Is(err, panics.ErrPanicked) {
		return err
	}
	if response, ok := errors.AsType[*arm.ResponseError](err); ok {
		converted := c.convertResponseError(response)
		if delay, ok := response.RetryAfter(); ok {
			return errcode.WithRetryAfter(converted, time.Now().Add(delay))
		}
		return converted
	}
	// The text of a url.Error includes the URL, which is a credential.
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	return errcode.Unreachable.Rejectf("Cloud Shell could not be reached: %s. Check the network and HTTPS_PROXY, then try again.",
		errcode.SanitizeText(err.Error()))
}

func (c *Client) convertResponseError(response *arm.ResponseError) error {
	switch response.Code {
	case arm.CodeClientNotAllowed:
		return errcode.ClientNotAllowed.Rejectf("Cloud Shell accepts only applications that Microsoft lists, and this " +
			"token is from another. Sign in as a user with `az login`, and set AZURE_TOKEN_CREDENTIALS=AzureCLICredential " +
			"so that no service principal or managed identity is tried first. " +
			"At a hosted endpoint, supply that token with `azshelter connect`.")
	case arm.CodeTenantOverQuota:
		return errcode.TenantOverQuota.Rejectf("This tenant has reached its quota of concurrent Cloud Shell users " +
			"(20 by default). Try again when another user's session has ended, or ask Azure support to raise the limit.")
	case arm.CodeTooManyTerminals:
		return errcode.TooManyTerminals.Rejectf("This Cloud Shell has too many terminals open. " +
			"Close some in the browser or the editor, or wait 20 minutes for idle ones to end, then try again.")
	case "MissingSubscriptionRegistration":
		return newProviderNotRegisteredError("SUBSCRIPTION")
	case "DeploymentOsTypeConflict", "UserSettingsInvalid":
		return c.newRestartRequiredError("The running Cloud Shell does not match its settings (" + response.Code + ").")
	}
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return arm.NewTokenRejectedError(response.Error())
	case response.StatusCode == http.StatusTooManyRequests:
		delayText := "a minute"
		if delay, ok := response.RetryAfter(); ok {
			delayText = fmt.Sprintf("%.0f seconds", delay.Seconds())
		}
		return errcode.Throttled.Rejectf("Azure is throttling requests to Cloud Shell. Try again in %s.", delayText)
	case response.IsTransient():
		return errcode.ConsoleUnavailable.Rejectf("Cloud Shell keeps failing (%s). Try again in a few minutes.", response)
	case response.StatusCode < http.StatusBadRequest:
		return errcode.ConsoleUnusable.Rejectf("Cloud Shell returned a redirect, which azshelter does not follow " +
			"with a token. Check whether a proxy is rewriting requests.")
	}
	return errcode.ConsoleUnusable.Rejectf("Azure rejected the request (%s). Check that Cloud Shell opens at %s, "+
		"and run `azshelter doctor`.", response, c.cloud.ShellURL)
}

func (c *Client) newRestartRequiredError(cause string) error {
	return errcode.ConsoleUnusable.Rejectf("%s Open Cloud Shell at %s and choose Restart. "+
		"azshelter does not restart it, because that terminates every process in it.", cause, c.cloud.ShellURL)
}

func (c *Client) newStartTimeoutError() error {
	return errcode.ConsoleUnavailable.Rejectf("Cloud Shell did not start within %s. Try again, and if the error persists, "+
		"check that Cloud Shell opens at %s.", c.timing.StartTimeout, c.cloud.ShellURL)
}

func newProviderNotRegisteredError(subscriptionID string) error {
	return errcode.ProviderNotRegistered.Rejectf("The subscription is not registered for Cloud Shell. "+
		"Run `az provider register --namespace Microsoft.CloudShell --subscription %s`.", subscriptionID)
}
