package dispatch

import (
	"context"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/arm"
	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/credential"
	"github.com/azshelter/azshelter/services/cloudshell/internal/callerstate"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
	"github.com/azshelter/azshelter/services/cloudshell/internal/gateway"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell"
	"github.com/azshelter/azshelter/services/cloudshell/internal/shell/console"
)

// Call is one RPC of a caller that has Azure access. Its methods add their outcome to the audit record.
type Call struct {
	*admission.Call
	dispatcher *Dispatcher
	state      *callerstate.State
	// credential is nil for the local user.
	credential *credential.CallerProvider
	// credentialErr fails only an operation that needs the caller's own tokens.
	credentialErr error
}

// UsesSandbox is [Dispatcher.UsesSandbox] for the caller's profile.
func (c *Call) UsesSandbox() bool { return c.dispatcher.UsesSandbox(c.Profile) }

// Console returns the caller's client of the console API. It has tokens only after [Call.AuthorizeShell].
func (c *Call) Console() *console.Client { return c.state.Console }

// AuthorizeShell returns the caller's Cloud Shell, and sets the tokens that determine whose console it opens.
// All access to a [shell.Shell] goes through it.
func (c *Call) AuthorizeShell(ctx context.Context) (*shell.Shell, error) {
	if c.Profile.Azure != policy.AzureFull {
		return nil, errcode.AzureNotAllowed.Rejectf("Your Azure access is read-only, and Cloud Shell cannot be restricted " +
			"to reads. Use azure_cli.")
	}
	tokens, err := c.getCallerTokens()
	if err != nil {
		return nil, err
	}
	if c.credential != nil {
		if err := c.state.Console.ValidateToken(ctx, tokens); err != nil {
			return nil, err
		}
	}
	c.state.ShellTokens.Set(tokens)
	return c.state.Shell, nil
}

// CheckCredential returns an error if the call has no Resource Manager token.
func (c *Call) CheckCredential(ctx context.Context) error {
	tokens, err := c.getGatewayTokens()
	if err != nil {
		return err
	}
	_, err = tokens.GetToken(ctx, c.dispatcher.config.Cloud.ARMAudience)
	return err
}

// ReadResource reads from Resource Manager. The gateway session is read-only even for a caller with full access,
// because MCP clients fetch resources without the user's confirmation.
func (c *Call) ReadResource(ctx context.Context, id, apiVersion, pageToken string) (arm.Page, error) {
	tokens, err := c.getGatewayTokens()
	if err != nil {
		return arm.Page{}, err
	}
	session := c.dispatcher.gateway.Open(gateway.AccessPolicy{Tokens: tokens, ReadOnly: true})
	reader := arm.Reader{Cloud: c.dispatcher.config.Cloud, Session: session}
	page, err := reader.Read(ctx, id, apiVersion, pageToken)
	c.Record.AzureRequests = session.Requests()
	c.Record.StdoutBytes = int64(len(page.JSON))
	return page, err
}

// getCallerTokens returns the caller's own tokens. They come only from the current call, so that a bearer token alone
// cannot use the Azure tokens that an earlier call supplied.
func (c *Call) getCallerTokens() (credential.TokenProvider, error) {
	if c.credentialErr != nil {
		return nil, c.credentialErr
	}
	if c.credential == nil {
		return c.dispatcher.config.ProcessTokens, nil
	}
	return c.credential, c.credential.CheckAudience(c.dispatcher.config.Cloud.ARMAudience)
}

// getGatewayTokens returns the tokens that the gateway adds to the caller's requests.
func (c *Call) getGatewayTokens() (credential.TokenProvider, error) {
	if usesServiceIdentity(c.Profile) {
		return c.dispatcher.config.ProcessTokens, nil
	}
	return c.getCallerTokens()
}
