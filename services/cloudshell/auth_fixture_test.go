//go:build linux

package cloudshell_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"google.golang.org/grpc/metadata"

	"github.com/azshelter/azshelter/internal/admission"
	"github.com/azshelter/azshelter/internal/audit"
	"github.com/azshelter/azshelter/internal/auth"
	"github.com/azshelter/azshelter/internal/policy"
	"github.com/azshelter/azshelter/test/emulator"
)

const armAudience = "https://management.core.windows.net/"

// Each API key is equal to its name. All except "anonymous" have the emulator's first user as their azureUser.
const testPolicy = `
issuers: [{name: entra, url: %q, audience: %q, jwks: %q}]
apiKeys: %s
profiles:
  - {name: none, match: {subjects: ["key:none"]}}
  - {name: reader, match: {subjects: ["key:reader"]}, azure: read, azureHosts: [example.vault.azure.net]}
  - {name: robot, match: {subjects: ["key:robot"]}, azure: full, azureIdentity: service}
  - {name: vaults, match: {subjects: ["key:vaults"]}, azure: full, azureHosts: [example.vault.azure.net]}
  - {name: full, match: {subjects: ["entra:*", "key:full", "key:anonymous"]}, azure: full, limits: {maxTimeoutSeconds: 59}}
`

// withAuthentication enables authentication with testPolicy, the audit log and a workload identity.
func withAuthentication(f *fixture) {
	keys := []map[string]string{{"name": "anonymous", "sha256": auth.HashToken("anonymous")}}
	for _, name := range []string{"none", "reader", "robot", "vaults", "full", "unmatched"} {
		keys = append(keys, map[string]string{"name": name, "sha256": auth.HashToken(name), "azureUser": emulator.UserID})
	}
	keysJSON, _ := json.Marshal(keys)
	document := fmt.Appendf(nil, testPolicy, f.azure.Issuer(), emulator.AppClientID, emulator.Keys(), keysJSON)
	parsed, err := policy.Parse("policy", document)
	if err != nil {
		f.t.Fatal(err)
	}
	discardLogger := slog.New(slog.DiscardHandler)
	f.audit = &auditLog{}
	f.config.Admission = admission.New(policy.NewStaticSource(parsed), true, audit.New(f.audit, discardLogger), discardLogger)
	f.config.ClientID = emulator.AppClientID
	f.config.FederatedTokenFile = filepath.Join(f.t.TempDir(), "token")
	if err := os.WriteFile(f.config.FederatedTokenFile, []byte("federated-token"), 0o600); err != nil {
		f.t.Fatal(err)
	}
}

// withTokens returns a copy of the fixture whose RPCs have bearer in Authorization and azureTokens in Azure-Token.
func (f *fixture) withTokens(bearer string, azureTokens ...string) *fixture {
	caller := *f
	caller.headers = metadata.MD{"authorization": {"Bearer " + bearer}, "azure-token": azureTokens}
	return &caller
}

// withAPIKey is withTokens for an API key and the first user's ARM token.
func (f *fixture) withAPIKey(name string) *fixture {
	return f.withTokens(name, f.azure.Token(armAudience))
}

// withNewUser adds a user to the emulator, and returns a fixture with that user's tokens.
func (f *fixture) withNewUser() *fixture {
	azure, err := f.azure.AddUser()
	if err != nil {
		f.t.Fatal(err)
	}
	other := f.withTokens(azure.IssueAppToken(), azure.Token(armAudience))
	other.azure = azure
	return other
}

// listClientIDs returns the client IDs of the tokens that host has received.
func (f *fixture) listClientIDs(host string) (clients []string) {
	for _, r := range f.azure.Requests() {
		if r.Host == host && r.Client != "" && !slices.Contains(clients, r.Client) {
			clients = append(clients, r.Client)
		}
	}
	return clients
}

type auditLog struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *auditLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *auditLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *auditLog) parseRecords() (records []audit.Record) {
	for line := range bytes.Lines([]byte(l.String())) {
		var record audit.Record
		_ = json.Unmarshal(line, &record)
		records = append(records, record)
	}
	return records
}
