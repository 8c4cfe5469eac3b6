package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/gorilla/websocket"

	"github.com/azshelter/azshelter/test/emulator"
)

// Readline disables bracketed paste before a command's output, and enables it again before the prompt.
const (
	outputStart = "\x1b[?2004l\r"
	outputEnd   = "\x1b[?2004h"
	promptEnd   = "]$ "
)

// promptWatcher is the baseline client: it sends a command and reads until the next prompt. That is the minimum
// latency for one short command, but it gets no exit code and cannot separate stdout from stderr.
type promptWatcher struct {
	socket *websocket.Conn
}

func dialPromptWatcher(ctx context.Context, azure *emulator.Azure) (*promptWatcher, error) {
	options := policy.TokenRequestOptions{Scopes: []string{"https://management.core.windows.net//.default"}}
	token, err := azure.Credential().GetToken(ctx, options)
	if err != nil {
		return nil, err
	}
	transport := azure.Transport()
	defer transport.CloseIdleConnections()
	var responseBody struct {
		Properties struct{ URI string }
		ID         string
	}
	sendRequest := func(method, address, body string) error {
		request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
		if err != nil {
			return err
		}
		request.Header = http.Header{"Authorization": {"Bearer " + token.Token}, "Content-Type": {"application/json"}}
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode >= http.StatusMultipleChoices {
			return fmt.Errorf("%s %s: %s", method, address, response.Status)
		}
		return json.NewDecoder(response.Body).Decode(&responseBody)
	}

	const console = "https://management.azure.com/providers/Microsoft.Portal/consoles/default" +
		"?api-version=2023-02-01-preview"
	if err := sendRequest(http.MethodPut, console, `{"properties":{"osType":"linux"}}`); err != nil {
		return nil, err
	}
	terminalsURL := responseBody.Properties.URI + "/terminals?cols=200&rows=50&version=2019-01-01&shell=bash"
	if err := sendRequest(http.MethodPost, terminalsURL, "{}"); err != nil {
		return nil, err
	}
	socketBaseURL := strings.NewReplacer("https:", "wss:", ".net/", ".net/$hc/").Replace(responseBody.Properties.URI)
	address := socketBaseURL + "/terminals/" + responseBody.ID
	dialer := websocket.Dialer{Proxy: transport.Proxy, TLSClientConfig: transport.TLSClientConfig}
	socket, _, err := dialer.DialContext(ctx, address, nil)
	if err != nil {
		return nil, err
	}
	p := &promptWatcher{socket}
	context.AfterFunc(ctx, p.close)
	_, err = p.readToPrompt()
	return p, err
}

func (p *promptWatcher) close() { _ = p.socket.Close() }

func (p *promptWatcher) run(_ context.Context, commands []string) ([]string, error) {
	var outputs []string
	for _, command := range commands {
		if err := p.socket.WriteMessage(websocket.TextMessage, []byte(command+"\n")); err != nil {
			return nil, err
		}
		screen, err := p.readToPrompt()
		if err != nil {
			return nil, err
		}
		_, output, _ := strings.Cut(screen, outputStart)
		output, _, _ = strings.Cut(output, outputEnd)
		outputs = append(outputs, strings.ReplaceAll(output, "\r\n", "\n"))
	}
	return outputs, nil
}

func (p *promptWatcher) readToPrompt() (string, error) {
	var screen []byte
	for !bytes.HasSuffix(screen, []byte(promptEnd)) {
		_, data, err := p.socket.ReadMessage()
		if err != nil {
			return "", err
		}
		screen = append(screen, data...)
	}
	return string(screen), nil
}
