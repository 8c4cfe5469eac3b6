package emulator

import (
	_ "embed" // for the script
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

//go:embed az.sh
var fakeAzScript string

const signedOutMessage = "Please run 'az login' to setup account"

// azHost is where az runs: on the client machine or in the Cloud Shell container.
type azHost string

const (
	clientHost    azHost = "client"
	containerHost azHost = "container"
)

func (a *Azure) binDir(host azHost) string { return filepath.Join(a.dir, string(host)+"-bin") }

// installAz writes the fake az to the bin directory of each azHost.
// With Options.RealAz, it only checks that az is in PATH.
func (a *Azure) installAz() error {
	if a.options.RealAz {
		_, err := exec.LookPath("az")
		return err
	}
	var err error
	a.fakeAzAddress, err = a.serveLoopback(a.ctx, http.HandlerFunc(a.serveFakeAz))
	if err != nil {
		return err
	}
	for host, delay := range map[azHost]time.Duration{clientHost: 0, containerHost: a.options.AzStartDelay} {
		script := strings.NewReplacer(
			"@AZ_HOST@", string(host),
			"@DELAY@", strconv.FormatFloat(delay.Seconds(), 'f', -1, 64),
			"@ADDRESS@", a.fakeAzAddress,
			"@CLOUD@", a.cloud.name,
			"@ARM_HOST@", a.cloud.armHost,
			"@ARM_AUDIENCE@", a.cloud.coreAudience,
			"@GRAPH_HOST@", a.cloud.graphHost,
			"@TENANT@", TenantID,
			"@SUBSCRIPTION@", SubscriptionID,
			"@USER@", a.user.Name,
		).Replace(fakeAzScript)
		if err := os.Mkdir(a.binDir(host), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(a.binDir(host), "az"), []byte(script), 0o755); err != nil {
			return err
		}
	}
	return nil
}

// serveFakeAz serves ARM and Graph to the fake az without TLS. On the client host, it also
// issues the tokens that the real az would have after az login.
func (a *Azure) serveFakeAz(w http.ResponseWriter, r *http.Request) {
	host := parseHostname(r)
	switch {
	case host == a.cloud.armHost || host == a.cloud.graphHost:
		a.routeRequest(w, r)
	case a.options.SignedOut:
		writeError(w, http.StatusUnauthorized, "", "%s.", signedOutMessage)
	default:
		t := a.tokens.issue(a.user, r.FormValue("resource"))
		writeResponse(w, http.StatusOK, object{"access_token": t.raw, "expires_on": strconv.FormatInt(t.ExpiresAt.Unix(), 10)})
	}
}
