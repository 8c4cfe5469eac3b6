package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
)

// KeyIssuer is the issuer name of every caller that authenticates with an API key, as in key:NAME.
const KeyIssuer = "key"

// APIKey is a policy's entry for an API key.
type APIKey struct {
	Name      string `yaml:"name"`
	SHA256    string `yaml:"sha256"`
	AzureUser string `yaml:"azureUser"`
}

// NewKey returns a random API key. Its prefix lets secret scanners and the audit log's masking detect it.
func NewKey() string { return "azs_" + rand.Text() + rand.Text() }

// HashToken returns the SHA-256 of token in hexadecimal, which is how a policy stores an API key.
// An API key has too much entropy to need a slow hash.
func HashToken(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

func (k APIKey) buildCaller() *Caller {
	name := KeyIssuer + ":" + k.Name
	return &Caller{Name: name, ID: name, AzureUser: k.AzureUser}
}
