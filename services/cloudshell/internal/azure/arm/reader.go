package arm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/azshelter/azshelter/internal/textlimit"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/gateway"
)

const (
	maxIDBytes        = 2048
	maxPageTokenBytes = 32 << 10
	readTimeout       = time.Minute
	// largeCollectionPageSize replaces ARM's default, whose pages exceed what MCP clients accept.
	largeCollectionPageSize = "100"
)

// Reader reads through the gateway, which restricts and redacts its requests like those of a read-only az.
// It returns errcode errors.
type Reader struct {
	Cloud cloud.Cloud
	// Session must be read-only and not in concurrent use.
	Session *gateway.Session
}

// Page is a resource, or a part of a collection.
type Page struct {
	JSON []byte
	// Next is the page token of the next page: its query in base64. It is empty on the last page.
	Next string
}

// Read returns the resource or collection at id. pageToken is empty, or a previous [Page.Next].
// An empty apiVersion selects the newest stable one.
func (r Reader) Read(ctx context.Context, id, apiVersion, pageToken string) (Page, error) {
	if !strings.HasPrefix(id, "/") || strings.Trim(id, "/") == "" || len(id) > maxIDBytes {
		return Page{}, errcode.InvalidRequest.Rejectf(
			"A resource id begins with a slash, as in /subscriptions, and has at most %d bytes.", maxIDBytes)
	}
	if pageToken != "" {
		query, err := decodePageToken(pageToken)
		if err != nil {
			return Page{}, err
		}
		return r.readPage(ctx, id, query)
	}
	if apiVersion == "" {
		var err error
		apiVersion, err = r.findAPIVersion(ctx, id)
		if err != nil {
			return Page{}, err
		}
	}
	query := url.Values{"api-version": {apiVersion}}
	if isLargeCollection(id) {
		query.Set("$top", largeCollectionPageSize)
	}
	return r.readPage(ctx, id, query.Encode())
}

// ListSubscriptions is [Client.ListSubscriptions] through the gateway.
func (r Reader) ListSubscriptions(ctx context.Context, maxCount int) ([]Subscription, error) {
	subscriptions, err := r.newClient().ListSubscriptions(ctx, maxCount)
	if errors.Is(err, ErrMalformedResponse) {
		return nil, errcode.ARMError.Rejectf(
			"Resource Manager's list of subscriptions is malformed. Check whether a proxy is rewriting it.")
	}
	return subscriptions, convertReadError(err)
}

func (r Reader) newClient() *Client {
	return &Client{cloud: r.Cloud, requestTimeout: readTimeout, roundTrip: func(request *http.Request) (*http.Response, error) {
		request.Header.Set("Authorization", "Bearer "+gateway.Placeholder)
		request.Header.Set("User-Agent", "azshelter")
		return r.Session.RoundTrip(request)
	}}
}

func (r Reader) readPage(ctx context.Context, id, query string) (Page, error) {
	client := r.newClient()
	previousRedactedCount := r.Session.RedactedCount()
	response, err := client.send(ctx, http.MethodGet, client.buildURL(id, query), nil)
	if err != nil {
		return Page{}, convertReadError(err)
	}
	if response.statusCode != http.StatusOK || !json.Valid(response.body) {
		return Page{}, convertReadError(&ResponseError{StatusCode: response.statusCode})
	}
	var collection struct{ NextLink string }
	_ = response.decode(&collection) // The body need not be an object.
	return Page{
		JSON: annotateRedactedCount(response.body, r.Session.RedactedCount()-previousRedactedCount),
		Next: base64.RawURLEncoding.EncodeToString([]byte(parseNextQuery(collection.NextLink))),
	}, nil
}

func decodePageToken(pageToken string) (query string, err error) {
	decoded, err := base64.RawURLEncoding.DecodeString(pageToken)
	isInvalidInQuery := func(r rune) bool { return r <= ' ' || r > '~' }
	if err != nil || len(pageToken) > maxPageTokenBytes || bytes.ContainsFunc(decoded, isInvalidInQuery) {
		return "", errcode.InvalidRequest.Rejectf(
			"The page parameter is not a value that azshelter returned. Start again without it.")
	}
	return string(decoded), nil
}

// annotateRedactedCount adds an OData annotation to a JSON object. It is part of the content because
// MCP clients show a model nothing else of a resource.
func annotateRedactedCount(body []byte, count int) []byte {
	members, isObject := bytes.CutPrefix(bytes.TrimSpace(body), []byte("{"))
	if count == 0 || !isObject || bytes.HasPrefix(bytes.TrimSpace(members), []byte("}")) {
		return body
	}
	return fmt.Appendf(nil, `{"@azshelter.redactedCount":%d,%s`, count, members)
}

// convertReadError converts a [*ResponseError] to an errcode error, and returns any other err unchanged.
func convertReadError(err error) error {
	response, ok := errors.AsType[*ResponseError](err)
	if !ok {
		return err
	}
	detail := errcode.SanitizeText(
		fmt.Sprintf("%d %s %s %s", response.StatusCode, http.StatusText(response.StatusCode), response.Code, response.Message))
	switch response.StatusCode {
	case http.StatusNotFound:
		return errcode.ResourceNotFound.Rejectf("Resource Manager has no such resource (%s).", detail)
	case http.StatusUnauthorized:
		return NewTokenRejectedError(detail)
	case http.StatusTooManyRequests:
		seconds := textlimit.Truncate(cmp.Or(response.Header.Get("Retry-After"), "60"), 20)
		return errcode.Throttled.Rejectf("Azure is throttling requests. Try again in %s seconds.", seconds)
	}
	return errcode.ARMError.Rejectf("Resource Manager did not return the resource (%s).", detail)
}
