package admission

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/internal/rpcerror"
	"github.com/azshelter/azshelter/internal/textlimit"
)

const issuerRetryDelay = 5 * time.Second

// The ErrorReason enums of both services define these reasons.
var (
	codeUnauthenticated   = newCode(codes.Unauthenticated, "ERROR_REASON_UNAUTHENTICATED")
	codeIssuerUnavailable = newCode(codes.Unavailable, "ERROR_REASON_ISSUER_UNAVAILABLE")
	codeNoProfile         = newCode(codes.PermissionDenied, "ERROR_REASON_NO_PROFILE")
	codeRateLimited       = newCode(codes.ResourceExhausted, "ERROR_REASON_RATE_LIMITED")
)

func newCode(grpcCode codes.Code, reason rpcerror.Reason) rpcerror.Code {
	return rpcerror.Code{GRPCCode: grpcCode, Reason: reason}
}

// Controller admits the RPCs of all services in a process. It is safe for concurrent use.
type Controller struct {
	policySource   *policy.Source
	isAuthRequired bool
	auditLog       *audit.Log
	log            *slog.Logger
	rateLimiter    rateLimiter
	sampler        sampler

	mu             sync.Mutex // guards the fields below
	verifier       *auth.Verifier
	verifierPolicy *policy.Policy // the policy that verifier was built from
}

// New returns a controller. If isAuthRequired is false, the caller of every RPC is [auth.Local], and the listeners
// must reject connections from other users. auditLog may be nil.
func New(policySource *policy.Source, isAuthRequired bool, auditLog *audit.Log, log *slog.Logger) *Controller {
	return &Controller{policySource: policySource, isAuthRequired: isAuthRequired, auditLog: auditLog, log: log}
}

// IsAuthRequired reports whether callers must send a bearer token.
func (c *Controller) IsAuthRequired() bool { return c.isAuthRequired }

// Policy returns the current policy.
func (c *Controller) Policy() *policy.Policy { return c.policySource.Current() }

// PolicyFile returns the path of the policy file, or "" if the policy was built from flags.
func (c *Controller) PolicyFile() string { return c.policySource.Path }

// Principal is an authenticated caller, with the profile that matched it when the request arrived.
type Principal struct {
	Caller *auth.Caller
	// Profile is nil if no profile matches Caller.
	Profile *policy.Profile
	// Token is the caller's bearer token.
	Token string
}

// RequireProfile returns a PermissionDenied status if p.Profile is nil.
func (p Principal) RequireProfile() error {
	if p.Profile == nil {
		return codeNoProfile.Rejectf("No profile of the policy matches %s, so it has no access. Ask the operator to add it.",
			textlimit.Excerpt(p.Caller.Name))
	}
	return nil
}

// Authenticate verifies token, unless authentication is disabled, and looks up the caller's profile.
// Its error is a gRPC status: Unavailable if the issuer's keys cannot be fetched, and Unauthenticated otherwise.
func (c *Controller) Authenticate(ctx context.Context, token string) (Principal, error) {
	currentPolicy := c.Policy()
	principal := Principal{Caller: auth.Local}
	if c.isAuthRequired {
		caller, err := c.getVerifier(currentPolicy).Verify(ctx, token)
		if errors.Is(err, auth.ErrJWKSUnavailable) {
			return Principal{}, codeIssuerUnavailable.RetryAfterf(issuerRetryDelay, "Authentication failed: %v.", err)
		}
		if err != nil {
			return Principal{}, codeUnauthenticated.Rejectf("Authentication failed: %v.", err)
		}
		principal = Principal{Caller: caller, Token: token}
	}
	principal.Profile, _ = currentPolicy.MatchProfile(principal.Caller)
	return principal, nil
}

// getVerifier returns the verifier for currentPolicy, and builds a new one after a policy reload.
func (c *Controller) getVerifier(currentPolicy *policy.Policy) *auth.Verifier {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.verifierPolicy != currentPolicy {
		c.verifier = auth.NewVerifier(currentPolicy.Issuers, currentPolicy.APIKeys, c.verifier, c.log)
		c.verifierPolicy = currentPolicy
	}
	return c.verifier
}

// authenticateRPC verifies the authorization metadata of an incoming RPC.
func (c *Controller) authenticateRPC(ctx context.Context) (Principal, error) {
	var token string
	if headers := metadata.ValueFromIncomingContext(ctx, "authorization"); len(headers) == 1 {
		token = auth.ParseBearerToken(headers[0])
	}
	if token != "" && !c.isAuthRequired {
		// Otherwise every caller of a front with authentication would get the local user's profile.
		return Principal{}, codeUnauthenticated.Rejectf("The request has a bearer token, but this service has " +
			"authentication disabled. Give it the same AZSHELTER_POLICY as the front.")
	}
	return c.Authenticate(ctx, token)
}
