package console

import (
	"context"
	"slices"

	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/credential"
)

const maxValidatedTokenCount = 16

// ValidateToken sends GET /subscriptions with the ARM token of tokens, and caches its hash on success. Commands on
// an open WebSocket carry no token, so without this check an unsigned JWT with the caller's oid would be accepted.
func (c *Client) ValidateToken(ctx context.Context, tokens credential.TokenProvider) error {
	token, err := tokens.GetToken(ctx, c.cloud.ARMAudience)
	if err != nil {
		return err
	}
	hash := auth.HashToken(token)
	c.mu.Lock()
	isValidated := slices.Contains(c.validatedTokenHashes, hash)
	c.mu.Unlock()
	if isValidated {
		return nil
	}
	if err := c.arm.ValidateToken(ctx, token); err != nil {
		return c.convertError(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	evictedCount := max(0, len(c.validatedTokenHashes)-maxValidatedTokenCount+1)
	c.validatedTokenHashes = append(c.validatedTokenHashes[evictedCount:], hash)
	return nil
}
