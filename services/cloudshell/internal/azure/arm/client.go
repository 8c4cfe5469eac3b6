// Package arm is the client of Azure Resource Manager (ARM), and of the Cloud Shell console API, which accepts
// the same token and has the same error format.
//
// [Client] sends the service's own requests directly. [Reader] is a Client that sends through a read-only gateway
// session, for responses that reach a caller.
package arm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/credential"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

const maxResponseBytes = 8 << 20

// ErrMalformedResponse is returned for a successful response whose body cannot be decoded.
var ErrMalformedResponse = errors.New("the response body is not the expected JSON")

// Config configures a [Client].
type Config struct {
	Cloud     cloud.Cloud
	Tokens    credential.TokenProvider
	Transport http.RoundTripper
	// RetryDelay is the initial delay of the exponential backoff after a transient error response.
	RetryDelay time.Duration
	Logger     *slog.Logger
}

// Client sends JSON requests with one identity's ARM token. It is safe for concurrent use.
type Client struct {
	cloud cloud.Cloud
	// tokens is nil if roundTrip adds and refreshes the token, as a gateway session does.
	tokens    credential.TokenProvider
	roundTrip func(*http.Request) (*http.Response, error)
	// requestTimeout includes reading the body. It is 0 if roundTrip has its own timeout.
	requestTimeout time.Duration
}

// NewClient returns a client that retries transient error responses and follows no redirect. It does no I/O.
func NewClient(config Config) *Client {
	return &Client{cloud: config.Cloud, tokens: config.Tokens, roundTrip: newRetryingTransport(config).RoundTrip}
}

// Do sends body as JSON unless it is nil, and decodes the response into result unless it is nil.
// The token is sent to rawURL, so the caller must have validated its host.
// For a status of 300 or more, the error is a [*ResponseError].
func (c *Client) Do(ctx context.Context, method, rawURL string, body, result any) error {
	target, err := url.Parse(rawURL)
	if err != nil {
		return err
	}
	response, err := c.send(ctx, method, target, body)
	if err != nil || result == nil {
		return err
	}
	return response.decode(result)
}

// bufferedResponse is a response with a status below 300.
type bufferedResponse struct {
	statusCode int
	body       []byte
}

func (r bufferedResponse) decode(result any) error {
	if json.Unmarshal(r.body, result) != nil {
		return ErrMalformedResponse
	}
	return nil
}

func (c *Client) buildURL(path, rawQuery string) *url.URL {
	return &url.URL{Scheme: "https", Host: c.cloud.ARMHost, Path: path, RawQuery: rawQuery}
}

func (c *Client) send(ctx context.Context, method string, target *url.URL, body any) (bufferedResponse, error) {
	if c.tokens == nil {
		return c.sendWithToken(ctx, "", method, target, body)
	}
	token, err := c.tokens.GetToken(ctx, c.cloud.ARMAudience)
	if err != nil {
		return bufferedResponse{}, err
	}
	response, err := c.sendWithToken(ctx, token, method, target, body)
	if !HasStatus(err, http.StatusUnauthorized) {
		return response, err
	}
	// A token can be revoked before it expires, so it is refreshed once.
	token, err = c.tokens.RefreshToken(ctx, c.cloud.ARMAudience)
	if err != nil {
		return bufferedResponse{}, err
	}
	return c.sendWithToken(ctx, token, method, target, body)
}

func (c *Client) sendWithToken(ctx context.Context, token, method string, target *url.URL, body any) (bufferedResponse, error) {
	if c.requestTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.requestTimeout)
		defer cancel()
	}
	request, err := buildRequest(ctx, token, method, target, body)
	if err != nil {
		return bufferedResponse{}, err
	}
	response, err := c.roundTrip(request)
	if err != nil {
		return bufferedResponse{}, err
	}
	defer response.Body.Close()
	responseBody, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes+1))
	switch {
	case err != nil:
		return bufferedResponse{}, err
	case len(responseBody) > maxResponseBytes:
		return bufferedResponse{}, errcode.ARMError.Rejectf(
			"Resource Manager's response is over the limit of 8 MiB. Use azure_cli with --query.")
	case response.StatusCode >= http.StatusMultipleChoices:
		return bufferedResponse{}, parseResponseError(response, responseBody)
	}
	return bufferedResponse{statusCode: response.StatusCode, body: responseBody}, nil
}

func buildRequest(ctx context.Context, token, method string, target *url.URL, body any) (*http.Request, error) {
	request := &http.Request{Method: method, Host: target.Host, URL: target, Header: http.Header{}}
	request.Header.Set("Accept", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		request.Header.Set("Content-Type", "application/json")
		request.Body = io.NopCloser(bytes.NewReader(encoded))
		request.ContentLength = int64(len(encoded))
	}
	return request.WithContext(ctx), nil
}
