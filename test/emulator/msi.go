package emulator

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// tokenCache stores the tokens that clients pushed. All terminals of a console share it.
type tokenCache struct {
	mu      sync.Mutex
	tokens  map[string]string // keyed by normalized audience
	changed chan struct{}     // closed at the next put
}

func (c *tokenCache) get(key string) (raw string, changed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return c.tokens[key], c.changed
}

func (c *tokenCache) put(key, raw string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tokens == nil {
		c.tokens = map[string]string{}
	}
	c.tokens[key] = raw
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

func (c *container) cacheToken(t token) {
	c.cache.put(c.azure.cloud.normalizeAudience(t.Resource), t.raw)
}

// acceptTokens validates and caches pushed tokens. On failure it writes an error response and returns false.
func (c *container) acceptTokens(w http.ResponseWriter, pushed ...string) bool {
	o := c.azure.options
	for _, value := range pushed {
		raw, prefixed := strings.CutPrefix(value, "Bearer ")
		t, err := c.azure.tokens.verify(raw)
		if err != nil || prefixed && o.BareTokensOnly || !prefixed && o.BearerTokensOnly {
			writeError(w, http.StatusBadRequest, "InvalidToken", "The token in the body is malformed or expired.")
			return false
		}
		c.cacheToken(t)
	}
	return true
}

// newMSIHandler serves the managed identity endpoint, from which programs in the container get the user's tokens.
func (c *container) newMSIHandler() http.HandlerFunc {
	a := c.azure
	supported := append(a.cloud.listPortalAudiences(), a.options.ExtraAudiences...)
	return func(w http.ResponseWriter, r *http.Request) {
		w = a.newRecorder(w, r, principal{})
		audience := r.FormValue("resource")
		key := a.cloud.normalizeAudience(audience)
		switch {
		case r.URL.Path != "/oauth2/token":
			writeNotFound(w, r)
		case r.Header.Get("Metadata") != "true" || audience == "":
			writeError(w, http.StatusBadRequest, "invalid_request", "The Metadata header and the resource are required.")
		case !slices.ContainsFunc(supported, func(s string) bool { return a.cloud.normalizeAudience(s) == key }):
			writeError(w, http.StatusBadRequest, "AudienceNotSupported",
				"Audience %s is not a supported MSI token audience.", audience)
		default:
			t, ok := c.waitForToken(r.Context(), audience)
			if !ok {
				writeError(w, http.StatusBadRequest, "invalid_request",
					"Timeout waiting for token from portal. Audience: %s", audience)
				return
			}
			writeResponse(w, http.StatusOK, object{
				"access_token": t.raw, "token_type": "Bearer", "resource": audience,
				"expires_on": strconv.FormatInt(t.ExpiresAt.Unix(), 10),
				"expires_in": strconv.Itoa(int(time.Until(t.ExpiresAt.Time).Seconds())),
			})
		}
	}
}

// waitForToken returns a valid cached token for audience. On a cache miss it sends one request
// on the control sockets, and waits up to Options.TokenTimeout for a client to push the token.
func (c *container) waitForToken(ctx context.Context, audience string) (token, bool) {
	a := c.azure
	ctx, cancel := context.WithTimeout(ctx, a.options.TokenTimeout)
	defer cancel()
	for hasRequested := false; ; hasRequested = true {
		raw, changed := c.cache.get(a.cloud.normalizeAudience(audience))
		if t, err := a.tokens.verify(raw); err == nil {
			return t, true
		}
		if !hasRequested {
			a.SendControl(map[string]string{"audience": "token", "tokenAudience": audience})
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return token{}, false
		}
	}
}
