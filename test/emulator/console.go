package emulator

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const terminalVersion = "2019-01-01"

// serveConsole handles the console's HTTP requests. t is the terminal in the request path, or nil.
func (c *container) serveConsole(w http.ResponseWriter, r *http.Request, route string, t *terminal) {
	bearer, ok := c.azure.authorizeCloudShell(w, r)
	if !ok {
		return
	}
	expected := c.azure.cloud.coreAudience
	if c.azure.options.StrictConsoleAudience && bearer.Resource != expected {
		writeError(w, http.StatusUnauthorized, "InvalidAuthenticationTokenAudience",
			"The access token is not for '%s'.", expected)
		return
	}
	endpoint := r.Method + " " + route
	if endpoint == "POST terminals/{id}/upload" {
		c.serveUpload(w, r)
		return
	}
	var body struct {
		Token  string
		Tokens []string
	}
	if r.Method == http.MethodPost && !readJSON(w, r, &body) {
		return
	}
	switch endpoint {
	case "POST terminals":
		c.createTerminal(w, r, bearer, body.Tokens)
	case "POST terminals/{id}/size":
		if size, ok := parseWindowSize(w, r); ok {
			t.shell.resize(size)
			w.WriteHeader(http.StatusOK)
		}
	case "POST accessToken":
		if c.acceptTokens(w, body.Token) {
			w.WriteHeader(http.StatusOK)
		}
	case "POST keepAlive":
		c.keepAlive()
		w.WriteHeader(http.StatusOK)
	case "POST authorize":
		writeResponse(w, http.StatusOK, object{"token": rand.Text()})
	default:
		writeNotFound(w, r)
	}
}

func (c *container) createTerminal(w http.ResponseWriter, r *http.Request, bearer token, preloaded []string) {
	o := c.azure.options
	size, ok := parseWindowSize(w, r)
	if !ok || !c.acceptTokens(w, preloaded...) {
		return
	}
	program := r.URL.Query().Get("shell")
	if program != "bash" && program != "pwsh" {
		writeError(w, http.StatusBadRequest, "InvalidParameter", "The shell must be bash or pwsh.")
		return
	}
	if o.UserSettingsInvalid && c.isFirst {
		writeError(w, http.StatusBadRequest, "UserSettingsInvalid", "The settings have changed since this console started.")
		return
	}
	t, err := c.openTerminal(program, size)
	if errors.Is(err, errTooManyTerminals) {
		writeError(w, http.StatusBadRequest, "TooManyTerminals", "The console already has %d terminals.", o.MaxTerminals)
		return
	}
	if err != nil {
		writeError(w, http.StatusServiceUnavailable, "ServiceUnavailable", "The terminal did not start: %v.", err)
		return
	}
	if !o.NoTokenSeeding {
		c.cacheToken(bearer)
	}
	// Azure builds socketUri by appending the terminal ID to the Referer, so it is valid only for a matching Referer.
	base := cmp.Or(r.Referer(), c.getURI()+"/")
	writeResponse(w, http.StatusOK, object{
		"id":            t.id,
		"socketUri":     strings.Replace(base, "https:", "wss:", 1) + "/" + t.id,
		"idleTimeout":   strconv.Itoa(int(math.Ceil(o.IdleTimeout.Minutes()))),
		"tokenUpdated":  !o.NoTokenSeeding,
		"rootDirectory": c.home,
	})
}

type windowSize struct{ cols, rows uint16 }

// parseWindowSize parses the query of a request that creates or resizes a terminal.
// On failure it writes an error response and returns false.
func parseWindowSize(w http.ResponseWriter, r *http.Request) (windowSize, bool) {
	if !checkVersion(w, r, "version", terminalVersion) {
		return windowSize{}, false
	}
	cols, colsErr := strconv.ParseUint(r.URL.Query().Get("cols"), 10, 16)
	rows, rowsErr := strconv.ParseUint(r.URL.Query().Get("rows"), 10, 16)
	if colsErr != nil || rowsErr != nil || cols == 0 || rows == 0 {
		writeError(w, http.StatusBadRequest, "InvalidParameter", "cols and rows must be positive numbers.")
		return windowSize{}, false
	}
	return windowSize{uint16(cols), uint16(rows)}, true
}

func (c *container) serveUpload(w http.ResponseWriter, r *http.Request) {
	file, header, err := r.FormFile("uploading-file")
	if err != nil {
		writeError(w, http.StatusBadRequest, "InvalidRequestContent", "The multipart field uploading-file is missing.")
		return
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err == nil {
		err = os.WriteFile(filepath.Join(c.home, filepath.Base(header.Filename)), data, 0o644)
	}
	if err != nil {
		writeError(w, http.StatusInternalServerError, "UploadFailed", "%v", err)
		return
	}
	w.WriteHeader(http.StatusOK)
}
