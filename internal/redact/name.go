package redact

import (
	"slices"
	"strings"
)

// sensitivity is what a name implies about its value. isSecretValue applies it.
type sensitivity int

const (
	// notSecret names, such as keyName, leave only the value's format to decide.
	notSecret sensitivity = iota
	// possiblySecret names, such as key, contain a secret if the value looks randomly generated.
	possiblySecret
	// probablySecret names, such as outputToken, contain a secret unless the value is a number or a URL.
	probablySecret
	// certainlySecret names, such as password, contain a secret even if the value is all digits.
	certainlySecret
)

// maxNameBytes is how much of the end of a name is classified.
const maxNameBytes = 128

// nameEndings match a name in lower case without separators, also within a word (PGPASSWORD).
// The first match applies.
var nameEndings = []struct {
	level   sensitivity
	endings []string
}{
	{notSecret, []string{
		"publickey", "partitionkey", "rowkey", "shardkey", "tagkey", "assessmentkey", "topologykey", "labelkey",
		"creationtoken", "pullsecret", "skiptoken", "continuationtoken", "nexttoken", "pagetoken",
	}},
	{possiblySecret, []string{"registrykey", "signature", "kubeconfig", "sshkey"}},
	{certainlySecret, []string{
		"password", "passwd", "pwd", "passphrase", "passcode", "requirepass",
		"secret", "connectionstring", "connstr", "connstring",
		"apikey", "accesskey", "accountkey", "sharedkey", "privatekey", "secretkey", "masterkey", "primarykey", "secondarykey",
		"storagekey", "subscriptionkey", "signingkey", "authkey", "licensekey",
		"accesstoken", "authtoken", "apitoken", "refreshtoken", "sastoken",
		"sasuri", "sasurl", "callbackurl", "httptriggerurl", "userdata", "customdata",
		"sshpass", "storepass", "keypass", "securevalue", "protectedsetting",
	}},
	{probablySecret, []string{"key", "token", "credential", "authorization", "cookie"}},
}

var (
	// secretWords are too short to match within a word: bypass, compat.
	secretWords = []string{"pass", "passin", "passout", "pat", "sas", "sig", "psk", "auth", "bearer"}
	// encodingWords at the end of a name do not change its meaning: secretValue, SECRET_KEY_BASE.
	encodingWords = []string{"value", "data", "base", "b", "text", "string", "plain", "hash", "encoded", "content"}
	// switchWords begin the name of a flag without a value: --generate-ssh-keys, --no-password.
	switchWords = []string{"no", "use", "with", "ask", "show", "generate", "enable", "disable", "allow", "include", "skip"}
	// metadataWords describe a secret and do not contain it: TOKEN_FILE, --secret-name.
	metadataWords = []string{
		"name", "id", "identifier", "uri", "url", "endpoint", "host", "file", "path", "dir", "directory", "ref", "reference",
		"type", "kind", "mode", "format", "version", "source", "provider", "method", "policy", "permission", "scope", "vault",
		"store", "audience", "issuer", "header", "prefix", "time", "date", "expiry", "expiration", "lifetime", "ttl", "timeout",
		"interval", "day", "hour", "minute", "second", "length", "size", "count", "limit", "enabled", "disabled", "required",
		"state", "status", "stdin", "thumbprint", "algorithm", "encryption", "authentication", "rotation", "setting", "user",
		"chain",
	}
)

// classifyName takes the name of a JSON member, an environment variable, a flag, a header or a query parameter.
func classifyName(name string) sensitivity {
	name = name[max(0, len(name)-maxNameBytes):]
	words := splitWords(name)
	isEnvironmentVariable := name == strings.ToUpper(name)
	switch {
	case len(words) == 0 || name[0] == '-' && slices.Contains(switchWords, words[0]):
		return notSecret
	case name == "key" || name == "Key":
		return possiblySecret // Usually half of a key-value pair.
	}
	level, isListed := classifyEnding(words)
	for !isListed && len(words) > 1 && slices.Contains(encodingWords, words[len(words)-1]) {
		words = words[:len(words)-1]
		level, isListed = classifyEnding(words)
		if level == probablySecret && !isEnvironmentVariable {
			level = possiblySecret // keyData is a public key, and keyValue may be anything.
		}
	}
	// A qualifier may follow the secret's word, as in DB_PASSWORD_PROD.
	for !isListed && len(words) > 1 && !isMetadataWord(words[len(words)-1]) {
		words = words[:len(words)-1]
		level, isListed = classifyEnding(words)
		if level == certainlySecret || isEnvironmentVariable {
			level = min(level, probablySecret)
		} else {
			level = min(level, possiblySecret)
		}
	}
	return level
}

func classifyEnding(words []string) (level sensitivity, isListed bool) {
	if slices.Contains(secretWords, words[len(words)-1]) {
		return probablySecret, true
	}
	singular := strings.TrimSuffix(strings.Join(words, ""), "s")
	for _, group := range nameEndings {
		for _, ending := range group.endings {
			if strings.HasSuffix(singular, strings.TrimSuffix(ending, "s")) {
				return group.level, true
			}
		}
	}
	return notSecret, false
}

func isMetadataWord(word string) bool {
	return slices.Contains(metadataWords, word) || slices.Contains(metadataWords, strings.TrimSuffix(word, "s"))
}

// isCursorName reports whether name is that of a pagination cursor, which the client must send back unchanged.
func isCursorName(name string) bool {
	for _, ending := range []string{"nextlink", "skiptoken", "continuationtoken", "nexttoken", "pagetoken"} {
		if hasPrefixFold(name[max(0, len(name)-len(ending)):], ending) {
			return true
		}
	}
	return false
}

// splitWords returns the words of name in lower case, without digits: clientSASKey1 gives client, sas, key.
func splitWords(name string) []string {
	words := make([]string, 0, 8)
	for start := 0; start < len(name); {
		if !isLetter(name[start]) {
			start++
			continue
		}
		end := skipWhile(name, start, isUpper)
		if end-start <= 1 {
			end = skipWhile(name, end, isLower)
		} else if isLower(getByte(name, end)) {
			end-- // The last capital begins the next word.
		}
		words = append(words, strings.ToLower(name[start:end]))
		start = end
	}
	return words
}
