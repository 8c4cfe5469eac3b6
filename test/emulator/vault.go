package emulator

import (
	"net/http"
	"strings"
)

// VaultSecret is the value of every secret in the vault named example.
const VaultSecret = "emulated-vault-secret"

func (c cloud) vaultHost() string {
	return "example." + strings.TrimPrefix(c.vaultAudience, "https://")
}

// serveVault implements reading a Key Vault secret. Key Vault clients first send a request without
// a token, and take the audience from the WWW-Authenticate challenge.
func (a *Azure) serveVault(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") == "" {
		w.Header().Set("WWW-Authenticate",
			`Bearer authorization="`+a.tenantURL(TenantID)+`", resource="`+a.cloud.vaultAudience+`"`)
		writeError(w, http.StatusUnauthorized, "Unauthorized", "AKV10000: Request is missing a Bearer or PoP token.")
		return
	}
	if _, ok := a.authenticate(w, r, a.cloud.vaultAudience); !ok {
		return
	}
	if r.Method != http.MethodGet || !strings.HasPrefix(r.URL.Path, "/secrets/") {
		writeNotFound(w, r)
		return
	}
	id := "https://" + r.Host + strings.TrimSuffix(r.URL.Path, "/") + "/1"
	writeResponse(w, http.StatusOK, object{"id": id, "value": VaultSecret})
}
