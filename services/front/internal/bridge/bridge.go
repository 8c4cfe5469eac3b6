// Package bridge connects an MCP client that supports only stdio to a hosted endpoint. It forwards each request
// unmodified over Streamable HTTP, with the user's tokens.
package bridge

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/azshelter/azshelter/internal/textlimit"
	"github.com/azshelter/azshelter/services/front/internal/jsonrpccodec"
)

const (
	// maxResponseBytes fits two 16 MiB streams, as text and as structured content, with JSON's escapes.
	maxResponseBytes   = 256 << 20
	maxQuotedBodyBytes = 500

	methodInitialize = "initialize"
)

var errResponseTruncated = errors.New("the connection closed before the response was complete, so a command may have run")

// Bridge connects one client to one endpoint.
type Bridge struct {
	Client   mcp.Connection
	Endpoint string
	HTTP     *http.Client
	Tokens   *TokenProvider

	mu sync.Mutex // guards the fields below
	// protocolVersion and sessionID are from the response to initialize. Later requests send them in headers.
	protocolVersion string
	sessionID       string
	inflight        map[jsonrpc.ID]context.CancelFunc
}

// requestParams are the params of a request that the bridge reads, for cancellation and for HTTP headers.
type requestParams struct {
	Name, URI string
	RequestID any
	Meta      struct {
		ProtocolVersion string `json:"io.modelcontextprotocol/protocolVersion"`
	} `json:"_meta"`
}

// Run forwards requests concurrently until the client's connection is closed.
func (b *Bridge) Run(ctx context.Context) {
	b.inflight = map[jsonrpc.ID]context.CancelFunc{}
	for {
		message, err := b.Client.Read(ctx)
		if err != nil {
			return
		}
		// A stateless endpoint sends no requests, so there are no responses to forward.
		if request, ok := message.(*jsonrpc.Request); ok {
			b.dispatchRequest(ctx, request)
		}
	}
}

func (b *Bridge) dispatchRequest(ctx context.Context, request *jsonrpc.Request) {
	var params requestParams
	_ = json.Unmarshal(request.Params, &params) // The endpoint validates them.
	b.mu.Lock()
	defer b.mu.Unlock()
	if request.Method == "notifications/cancelled" {
		// Closing the HTTP request reaches the replica that handles it, which a new request might not.
		id, _ := jsonrpc.MakeID(params.RequestID)
		if cancel, ok := b.inflight[id]; ok {
			cancel()
		}
	} else if request.IsCall() {
		requestCtx, cancel := context.WithCancel(ctx)
		b.inflight[request.ID] = cancel
		go b.forwardRequest(requestCtx, request, params)
	}
}

func (b *Bridge) forwardRequest(ctx context.Context, request *jsonrpc.Request, params requestParams) {
	response, err := b.roundTrip(ctx, request, params)
	if err != nil {
		response = &jsonrpc.Response{
			Error: &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "azshelter connect: " + err.Error()},
		}
	}
	response.ID = request.ID
	b.mu.Lock()
	b.inflight[request.ID]()
	delete(b.inflight, request.ID)
	if request.Method == methodInitialize {
		var result struct{ ProtocolVersion string }
		_ = json.Unmarshal(response.Result, &result)
		b.protocolVersion = result.ProtocolVersion
	}
	b.mu.Unlock()
	_ = b.Client.Write(ctx, response)
}

// roundTrip retries request only after a 401, which means that nothing was executed.
func (b *Bridge) roundTrip(ctx context.Context, request *jsonrpc.Request, params requestParams) (*jsonrpc.Response, error) {
	httpResponse, err := b.postRequest(ctx, request, params)
	if err == nil && httpResponse.StatusCode == http.StatusUnauthorized {
		httpResponse.Body.Close()
		b.Tokens.evictBearerToken()
		httpResponse, err = b.postRequest(ctx, request, params)
	}
	if err != nil {
		return nil, err
	}
	defer httpResponse.Body.Close()
	if request.Method == methodInitialize {
		b.mu.Lock()
		b.sessionID = httpResponse.Header.Get(jsonrpccodec.SessionIDHeader)
		b.mu.Unlock()
	}
	if strings.HasPrefix(httpResponse.Header.Get("Content-Type"), "text/event-stream") {
		return b.readEventStream(ctx, httpResponse.Body)
	}
	body, err := io.ReadAll(io.LimitReader(httpResponse.Body, maxResponseBytes))
	if err != nil {
		return nil, errResponseTruncated
	}
	message, _ := jsonrpccodec.Decode(body)
	if response, ok := message.(*jsonrpc.Response); ok {
		return response, nil
	}
	quotedBody := textlimit.Truncate(string(bytes.TrimSpace(body)), maxQuotedBodyBytes)
	return nil, fmt.Errorf("%s returned %s: %s", b.Endpoint, httpResponse.Status, quotedBody)
}

func (b *Bridge) postRequest(ctx context.Context, request *jsonrpc.Request, params requestParams) (*http.Response, error) {
	body, err := jsonrpc.EncodeMessage(request)
	if err != nil {
		return nil, err
	}
	httpRequest, err := http.NewRequestWithContext(ctx, http.MethodPost, b.Endpoint, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	protocolVersion := cmp.Or(params.Meta.ProtocolVersion, b.protocolVersion)
	sessionID := b.sessionID
	b.mu.Unlock()
	if request.Method == methodInitialize {
		sessionID = ""
	}
	for name, value := range map[string]string{
		"Content-Type":               "application/json",
		"Accept":                     "application/json, text/event-stream",
		"Mcp-Protocol-Version":       protocolVersion,
		"Mcp-Method":                 request.Method,
		"Mcp-Name":                   cmp.Or(params.Name, params.URI),
		jsonrpccodec.SessionIDHeader: sessionID,
	} {
		if value != "" {
			httpRequest.Header.Set(name, value)
		}
	}
	isAzureRequest := strings.HasPrefix(params.Name, "azure_") || request.Method == "resources/read"
	if err := b.Tokens.setHeaders(ctx, httpRequest.Header, isAzureRequest); err != nil {
		return nil, err
	}
	return b.HTTP.Do(httpRequest)
}

// readEventStream returns the response in events, and forwards the notifications that precede it.
func (b *Bridge) readEventStream(ctx context.Context, events io.Reader) (*jsonrpc.Response, error) {
	lines := bufio.NewScanner(events)
	lines.Buffer(nil, maxResponseBytes)
	for lines.Scan() {
		data, isData := bytes.CutPrefix(lines.Bytes(), []byte("data:"))
		if !isData {
			continue
		}
		message, errorResponse := jsonrpccodec.Decode(bytes.Clone(data))
		if response, ok := message.(*jsonrpc.Response); ok {
			return response, nil
		}
		if errorResponse == nil {
			_ = b.Client.Write(ctx, message)
		}
	}
	return nil, errResponseTruncated
}
