package emulator

import (
	"cmp"
	"net/http"
	"time"
)

// Options selects how the emulator behaves. The zero value is an onboarded user of the
// public cloud, with no failures, added latency or bandwidth limit.
type Options struct {
	// Authentication.

	Government             bool          // use Azure Government's hosts and audiences
	RealAz                 bool          // use the az in PATH instead of the fake, on the client and in Cloud Shell
	AzStartDelay           time.Duration // the start-up time of the fake az in Cloud Shell
	SignedOut              bool          // the user has not run az login
	NoConsent              bool          // on-behalf-of grants to the application fail for lack of consent
	TokenLifetime          time.Duration // default: an hour
	RejectAzureCLI         bool          // even the Azure CLI's tokens get ClientNotAllowed
	AllowAnyClient         bool          // no application gets ClientNotAllowed
	ClientNotAllowedStatus int           // default: 403
	StrictConsoleAudience  bool          // the console accepts only the management.core audience with a trailing slash

	// The user's settings and tenant.

	NotOnboarded          bool // there are no settings until a client creates them with PUT
	SettingsOptional      bool // a console can be provisioned without settings
	NoPreferredShell      bool // the settings lack preferredShellType
	Mounted               bool // the settings name a file share, and HOME persists across containers
	Isolated              bool // VNet settings, and the console is on the customer's own Relay
	ProviderNotRegistered bool // Microsoft.CloudShell is not registered, and the banner has a warning
	ProviderRequired      bool // an unregistered provider also fails the console request
	TenantOverQuota       bool // the console request gets TenantActiveUserQuotaReached
	OverQuotaStatus       int  // default: 429, which clients usually retry
	OSTypeConflict        bool // the console request gets DeploymentOsTypeConflict until the container is replaced
	UserSettingsInvalid   bool // terminal requests get UserSettingsInvalid until the container is replaced

	// Resource Manager.

	SecondSubscription bool // the user also has OtherSubscriptionID, which is empty
	PageSize           int  // the number of items per page of a list; default: 1,000

	// The console.

	ProvisioningTime  time.Duration // how long each container stays Pending
	ProvisioningFails bool          // provisioning ends in Failed
	ListenerDelay     time.Duration // how long after Succeeded the console still returns EndpointNotFound
	Gateway           bool          // the older console.azure.com address, without $hc
	ExplicitPort      bool          // the console's address includes :443
	StableAddress     bool          // a new container keeps the old one's address
	ForeignConsoleURI string        // ARM returns this address instead of the console's
	ConsoleRedirect   string        // the console redirects every request to this address
	MaxTerminals      int           // default: 10
	RejectedUpgrades  int           // the number of WebSocket upgrades that each terminal rejects before it accepts one
	ShellStartDelay   time.Duration // how long a shell takes to print its banner

	// The terminal socket.

	BinaryFrames      bool   // send binary messages instead of text
	TextInputOnly     bool   // close with 1003 on a binary message
	MaxFrameBytes     int    // the maximum message size in both directions; a larger one closes the socket with 1009
	SplitFrames       bool   // split output at random offsets, even inside a UTF-8 sequence
	MergeFrames       bool   // buffer output for a few milliseconds, and send it with the output that follows
	StatusBlocks      bool   // insert ie_us...ie_ue blocks before the first output and at random after it
	Seed              uint64 // the random seed for SplitFrames, MergeFrames and StatusBlocks
	CloseOnExit       bool   // close right after the empty exit message, not at the client's next write
	DropCloseCode     int    // DropSockets sends a close frame with this code before it closes the connection
	Reattach          bool   // a shell keeps running after its socket closes, and accepts a new socket
	KeepStalledShells bool   // the shell of a stalled socket keeps running after the client disconnects

	// Time limits.

	IdleTimeout           time.Duration // a terminal ends after this long without input; default: 20 minutes
	OutputIsActivity      bool          // output restarts the idle timer
	PingsAreActivity      bool          // WebSocket pings restart the idle timer
	KeepAliveIsActivity   bool          // keepAlive requests to ARM or the console restart the idle timer
	IdleReplacesContainer bool          // the container is replaced when its last terminal reaches IdleTimeout
	ContainerLifetime     time.Duration // the container is replaced this long after it was requested; default: 4 hours

	// Tokens inside Cloud Shell.

	NoControlSocket  bool          // the control socket's upgrade gets 404
	NoTokenSeeding   bool          // the bearer token of a terminal request is not added to the token cache
	BareTokensOnly   bool          // pushed tokens must not start with "Bearer "
	BearerTokensOnly bool          // pushed tokens must start with "Bearer "
	TokenTimeout     time.Duration // how long the MSI endpoint waits for a push; default: 10 seconds
	ExtraAudiences   []string      // audiences that the MSI endpoint supports in addition to the portal's

	// The network between the client and Azure.

	RoundTrip      time.Duration // the round-trip time: half is added in each direction, without limiting throughput
	BytesPerSecond int           // the bandwidth in each direction, shared by all connections; default: unlimited
}

func (o Options) withDefaults() Options {
	o.TokenLifetime = cmp.Or(o.TokenLifetime, time.Hour)
	o.ClientNotAllowedStatus = cmp.Or(o.ClientNotAllowedStatus, http.StatusForbidden)
	o.OverQuotaStatus = cmp.Or(o.OverQuotaStatus, http.StatusTooManyRequests)
	o.MaxTerminals = cmp.Or(o.MaxTerminals, 10)
	o.IdleTimeout = cmp.Or(o.IdleTimeout, 20*time.Minute)
	o.ContainerLifetime = cmp.Or(o.ContainerLifetime, 4*time.Hour)
	o.TokenTimeout = cmp.Or(o.TokenTimeout, 10*time.Second)
	o.PageSize = cmp.Or(o.PageSize, 1000)
	return o
}

func (o Options) cloud() cloud {
	if o.Government {
		return governmentCloud
	}
	return publicCloud
}
