package arm

import (
	"context"
	"net/http"
	"net/url"
	"strings"
)

const (
	subscriptionsPath  = "/subscriptions"
	subscriptionsQuery = "api-version=" + subscriptionsAPIVersion
)

// Subscription is an element of the response to GET /subscriptions.
type Subscription struct {
	SubscriptionID string
	DisplayName    string
	State          string
	TenantID       string
}

// IsEnabled reports whether resources can be created in s.
func (s Subscription) IsEnabled() bool { return s.State == "Enabled" }

// ListSubscriptions returns the identity's first maxCount subscriptions.
func (c *Client) ListSubscriptions(ctx context.Context, maxCount int) ([]Subscription, error) {
	var subscriptions []Subscription
	query := subscriptionsQuery
	for query != "" && len(subscriptions) < maxCount {
		response, err := c.send(ctx, http.MethodGet, c.buildURL(subscriptionsPath, query), nil)
		if err != nil {
			return nil, err
		}
		var page struct {
			Value    []Subscription
			NextLink string
		}
		if err := response.decode(&page); err != nil {
			return nil, err
		}
		subscriptions = append(subscriptions, page.Value...)
		query = parseNextQuery(page.NextLink)
	}
	return subscriptions[:min(len(subscriptions), maxCount)], nil
}

// ValidateToken sends GET /subscriptions with token instead of the client's own, so that ARM verifies its signature.
func (c *Client) ValidateToken(ctx context.Context, token string) error {
	_, err := c.sendWithToken(ctx, token, http.MethodGet, c.buildURL(subscriptionsPath, subscriptionsQuery), nil)
	return err
}

// parseNextQuery returns the query of a collection's nextLink, or "". The link's host and path are ignored, so that
// a response cannot redirect the token.
func parseNextQuery(nextLink string) string {
	next, err := url.Parse(nextLink)
	if err != nil {
		return ""
	}
	return strings.ReplaceAll(next.RawQuery, " ", "%20")
}
