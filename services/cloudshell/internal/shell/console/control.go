package console

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/azshelter/azshelter/internal/panics"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/arm"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/timing"
)

const maxControlMessageBytes = 64 << 10

// runControlSocket keeps the control WebSocket connected until ctx is done, and responds to its token requests.
// It calls onDial after each connection attempt.
func (t *Terminal) runControlSocket(ctx context.Context, socketURL string, onDial func()) {
	var (
		pushes            sync.WaitGroup
		inflightAudiences sync.Map
	)
	defer pushes.Wait()
	onTokenRequest := func(audience string) {
		if _, isInflight := inflightAudiences.LoadOrStore(audience, true); isInflight {
			return
		}
		pushes.Go(func() {
			defer panics.RecoverAndCancel(t.client.logger, func(error) { inflightAudiences.Delete(audience) })
			// The console requests a token only if it has no valid one, so the cached token may be invalid too.
			token, err := t.client.tokens.RefreshToken(ctx, audience)
			inflightAudiences.Delete(audience)
			if err == nil {
				err = t.pushToken(ctx, token)
			}
			t.logPushResult(ctx, audience, err)
		})
	}

	delay := t.client.timing.RetryDelay
	for {
		s, err := t.client.dialSocket(ctx, socketURL)
		onDial()
		if err == nil {
			t.readControlMessages(ctx, s, onTokenRequest)
			delay = t.client.timing.RetryDelay
		}
		if timing.Sleep(ctx, delay) != nil {
			return
		}
		delay = min(2*delay, t.client.timing.MaintenanceInterval)
	}
}

// readControlMessages calls onTokenRequest for each allowed token request until s is closed. It ignores the other
// messages, which would open a browser or an editor.
func (t *Terminal) readControlMessages(ctx context.Context, s *socket, onTokenRequest func(audience string)) {
	defer s.close()
	defer context.AfterFunc(ctx, s.close)()
	s.conn.SetReadLimit(maxControlMessageBytes)
	for {
		data, err := s.readMessage()
		if err != nil {
			return
		}
		var message struct{ Audience, TokenAudience string }
		if json.Unmarshal(data, &message) != nil || message.Audience != "token" {
			continue
		}
		if audience, isAllowed := t.client.findAllowedAudience(message.TokenAudience); isAllowed {
			onTokenRequest(audience)
		} else {
			t.client.logger.WarnContext(ctx, "denied a token request from Cloud Shell: the audience is not on the list",
				"audience", errcode.SanitizeText(message.TokenAudience))
		}
	}
}

// findAllowedAudience returns the configured audience that is equivalent to requested, so that no text from the
// console reaches the credential.
func (c *Client) findAllowedAudience(requested string) (string, bool) {
	key := c.cloud.AudienceKey(requested)
	index := slices.IndexFunc(c.audiences, func(allowed string) bool { return c.cloud.AudienceKey(allowed) == key })
	switch {
	case index < 0:
		return "", false
	case key == c.cloud.AudienceKey(c.cloud.ARMAudience):
		return c.cloud.ARMAudience, true
	}
	return c.audiences[index], true
}

// RefreshToken sends the current Resource Manager token to the console if it has changed, so that az keeps working
// even without a control socket.
func (t *Terminal) RefreshToken(ctx context.Context) {
	audience, isAllowed := t.client.findAllowedAudience(t.client.cloud.ARMAudience)
	if !isAllowed {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	token, err := t.client.tokens.GetToken(ctx, audience)
	if err == nil && token == t.pushedToken {
		return
	}
	if err == nil {
		err = t.pushToken(ctx, token)
	}
	if err == nil {
		t.pushedToken = token
	}
	t.logPushResult(ctx, audience, err)
}

// pushToken tries token with and without the "Bearer " prefix, because Microsoft's own clients differ in this.
func (t *Terminal) pushToken(ctx context.Context, token string) error {
	var err error
	for _, value := range []string{"Bearer " + token, token} {
		err = t.client.arm.Do(ctx, http.MethodPost, t.console.buildURL("accessToken"), jsonObject{"token": value}, nil)
		responseErr, ok := errors.AsType[*arm.ResponseError](err)
		if !ok {
			break
		}
		responseErr.Message = "" // It may quote the token.
	}
	return t.client.convertError(err)
}

func (t *Terminal) logPushResult(ctx context.Context, audience string, err error) {
	if err == nil {
		t.client.logger.DebugContext(ctx, "sent a token to Cloud Shell", "audience", audience)
	} else if ctx.Err() == nil {
		t.client.logger.WarnContext(ctx, "could not send a token to Cloud Shell", "audience", audience, "error", errcode.Message(err))
	}
}
