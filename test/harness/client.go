//go:build linux

package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
)

// Client is a minimal MCP client, so that it adds little overhead to a benchmark.
type Client struct {
	lastID    atomic.Int64
	roundTrip func(ctx context.Context, id int64, request []byte) ([]byte, error)
}

// Args are a tool call's arguments.
type Args = map[string]any

// Result is a tool's result.
type Result struct {
	Content []struct{ Text string }
	IsError bool
	Output  `json:"structuredContent"`
}

// Output is a result's structuredContent.
type Output struct {
	Stdout, Stderr, Notes, Job, Directory string
	ExitCode                              *int   `json:"exit_code"`
	NextOffset                            *int64 `json:"next_offset"`
	TimedOut                              bool   `json:"timed_out"`
	Truncated, Lossy, Running             bool
}

// Text returns the text content items, joined by newlines.
func (r Result) Text() string {
	var texts []string
	for _, item := range r.Content {
		texts = append(texts, item.Text)
	}
	return strings.Join(texts, "\n")
}

// Exit returns the exit code, or -1 if there is none.
func (o Output) Exit() int {
	if o.ExitCode == nil {
		return -1
	}
	return *o.ExitCode
}

// Call sends a tools/call request.
func (c *Client) Call(ctx context.Context, tool string, args any) (result Result, err error) {
	err = c.Request(ctx, "tools/call", Args{"name": tool, "arguments": args}, &result)
	return result, err
}

// Request sends a JSON-RPC request and decodes its result into result. It fails after Timeout.
func (c *Client) Request(ctx context.Context, method string, params, result any) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	id := c.lastID.Add(1)
	request, err := json.Marshal(Args{"jsonrpc": "2.0", "id": id, "method": method, "params": params})
	if err != nil {
		return err
	}
	rawResponse, err := c.roundTrip(ctx, id, request)
	if err != nil {
		return err
	}
	response := struct {
		Result any
		Error  json.RawMessage
	}{Result: result}
	if err := json.Unmarshal(rawResponse, &response); err != nil || response.Error != nil {
		return fmt.Errorf("unexpected response: %.300s", rawResponse)
	}
	return nil
}

// NewHTTPClient returns a client of the endpoint at url.
func NewHTTPClient(url string) *Client {
	return NewHTTPClientWithTransport(url, &http.Transport{MaxIdleConnsPerHost: 16}, nil)
}

// NewHTTPClientWithTransport returns a client of the endpoint at url that uses transport and adds headers to each request.
func NewHTTPClientWithTransport(url string, transport http.RoundTripper, headers http.Header) *Client {
	return &Client{roundTrip: func(ctx context.Context, _ int64, body []byte) ([]byte, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		maps.Copy(request.Header, headers)
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json, text/event-stream")
		response, err := transport.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		return io.ReadAll(response.Body)
	}}
}
