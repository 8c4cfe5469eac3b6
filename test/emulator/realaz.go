package emulator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const realAzLoginTimeout = 2 * time.Minute

func (a *Azure) clientAzConfigDir() string { return filepath.Join(a.dir, "laptop-azure") }

func (c *container) azConfigDir() string { return filepath.Join(c.dir, "azure") }

func (a *Azure) buildRealAzEnv(configDir string) []string {
	return []string{
		"AZURE_CONFIG_DIR=" + configDir,
		"AZURE_CORE_COLLECT_TELEMETRY=false",
		"REQUESTS_CA_BUNDLE=" + a.caFile,
	}
}

// configureRealAz writes az's configuration, which selects the cloud. In a container it also writes the
// profile that Cloud Shell creates at start-up, which makes az use the MSI endpoint.
func (a *Azure) configureRealAz(dir string, host azHost) error {
	if !a.options.RealAz {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	err := os.WriteFile(filepath.Join(dir, "config"), []byte("[cloud]\nname = "+a.cloud.name+"\n"), 0o600)
	if host == clientHost {
		return err
	}
	return errors.Join(err, writeJSON(filepath.Join(dir, "azureProfile.json"), object{"subscriptions": []object{{
		"id": SubscriptionID, "name": subscriptionName, "tenantId": TenantID,
		"state": "Enabled", "isDefault": true, "environmentName": a.cloud.name,
		"user": object{"name": UserName, "type": "user", "cloudShellID": true},
	}}}))
}

// loginRealAz runs az login on the client host, if Options.RealAz is set and Options.SignedOut is not.
func (a *Azure) loginRealAz() error {
	if err := a.configureRealAz(a.clientAzConfigDir(), clientHost); err != nil {
		return err
	}
	if !a.options.RealAz || a.options.SignedOut {
		return nil
	}
	ctx, cancel := context.WithTimeout(a.ctx, realAzLoginTimeout)
	defer cancel()
	login := exec.CommandContext(ctx, "az", "login", "--use-device-code", "--tenant", TenantID)
	login.Env = append(os.Environ(), a.Env()...)
	login.WaitDelay = time.Second
	if output, err := login.CombinedOutput(); err != nil {
		return fmt.Errorf("az login: %w: %s", err, output)
	}
	return nil
}

// deleteRealAzAccessTokens makes az use its refresh token. az would otherwise rely on the
// expiry times in its cache, and return tokens that ExpireTokens has invalidated.
func (a *Azure) deleteRealAzAccessTokens() {
	path := filepath.Join(a.clientAzConfigDir(), "msal_token_cache.json")
	var cache object
	if data, err := os.ReadFile(path); err == nil && json.Unmarshal(data, &cache) == nil {
		delete(cache, "AccessToken")
		_ = writeJSON(path, cache)
	}
}

func writeJSON(path string, value object) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
