package redact

import "strings"

// maxURLLookahead limits the search for the end of a URL's user information, which keeps the time linear.
const maxURLLookahead = 512

// tokenPrefixes identify the tokens of well-known issuers.
var tokenPrefixes = []string{
	"azs_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "npm_", "pypi-", "dckr_pat_", "hvs.",
	"sk-", "sk_live_", "xoxa-", "xoxb-", "xoxp-", "xoxr-", "xoxs-", "AIza",
}

// webhookPrefixes end a URL whose remaining path is the credential.
var webhookPrefixes = []string{
	"hooks.slack.com/services/", "webhook.office.com/webhookb2/", "outlook.office.com/webhook/", "discord.com/api/webhooks/",
}

// findByFormat returns the secrets that need no name to be recognized.
func findByFormat(text string) []Span {
	spans := findURLCredentials(text)
	spans = append(spans, findPrivateKeys(text)...)
	for start := 0; start < len(text); start++ {
		end := skipWhile(text, start, func(b byte) bool { return isNameByte(b) || b == '~' })
		if isKnownToken(text[start:end]) {
			spans = append(spans, Span{start, end})
		}
		start = end
	}
	for start := 0; start < len(text); start++ {
		end := skipWhile(text, start, isBase64Byte)
		paddedEnd := skipWhile(text, end, func(b byte) bool { return b == '=' })
		// A storage account key is 64 bytes in base64. So is a SHA-512 digest, which follows "sha512-".
		if end-start == 86 && paddedEnd-end == 2 && !strings.HasSuffix(text[:start], "sha512-") {
			spans = append(spans, Span{start, paddedEnd})
		}
		start = max(end, paddedEnd-1)
	}
	return spans
}

func isKnownToken(word string) bool {
	const minRandomBytes = 16
	if len(word) <= minRandomBytes {
		return false
	}
	isJWT := strings.HasPrefix(word, "eyJ") && strings.Contains(word, ".")
	isEntraSecret := len(word) >= 37 && isDigit(word[3]) && word[4:6] == "Q~"
	// Azure's newer keys and personal access tokens have this signature at a fixed offset.
	isAzureKey := len(word) >= 84 && word[52:58] == "JQQJ99"
	isAWSKey := len(word) == 20 && (word[:4] == "AKIA" || word[:4] == "ASIA") && consistsOf(word, isAlphanumeric)
	if isJWT || isEntraSecret || isAzureKey || isAWSKey {
		return true
	}
	for _, prefix := range tokenPrefixes {
		rest, hasPrefix := strings.CutPrefix(word, prefix)
		// A resource name such as sk-production-westeurope has no long run of letters and digits.
		if hasPrefix && len(rest) >= minRandomBytes && (hasLongRun(rest, minRandomBytes) || rest != strings.ToLower(rest)) {
			return true
		}
	}
	return false
}

func hasLongRun(text string, minLength int) bool {
	for start := 0; start < len(text); start++ {
		end := skipWhile(text, start, isAlphanumeric)
		if end-start >= minLength {
			return true
		}
		start = end
	}
	return false
}

// findPrivateKeys returns the bodies of PEM private keys. One without an END line extends to the end of text.
func findPrivateKeys(text string) (spans []Span) {
	const headerEnd = "PRIVATE KEY-----"
	offset := 0
	for {
		index := strings.Index(text[offset:], headerEnd)
		if index < 0 {
			return spans
		}
		offset += index + len(headerEnd)
		if strings.Contains(text[max(0, offset-len("BEGIN ENCRYPTED "+headerEnd)):offset], "BEGIN ") {
			body, _, _ := strings.Cut(text[offset:], "-----")
			spans = append(spans, Span{offset, offset + len(body)})
		}
	}
}

// findURLCredentials returns the passwords in URLs, and the paths of webhooks.
func findURLCredentials(text string) (spans []Span) {
	offset := 0
	for {
		index := strings.Index(text[offset:], "://")
		if index < 0 {
			return spans
		}
		offset += index + len("://")
		url := text[offset:min(len(text), offset+maxURLLookahead)]
		url = url[:skipUntil(url, 0, whitespace+`"<>`)]
		spans = append(spans, shiftSpans(findInURL(url), offset)...)
	}
}

// findInURL takes a URL without its scheme.
func findInURL(url string) []Span {
	authority := url[:skipUntil(url, 0, "/?#")]
	for _, prefix := range webhookPrefixes {
		host, path, _ := strings.Cut(prefix, "/")
		if strings.HasSuffix(authority, host) && strings.HasPrefix(url[len(authority):], "/"+path) {
			return []Span{{len(authority) + 1 + len(path), skipUntil(url, 0, "'")}}
		}
	}
	end := strings.LastIndexByte(authority, '@')
	_, port, hasColon := strings.Cut(authority, ":")
	if end < 0 && hasColon && !consistsOf(port, isDigit) && isNameByte(authority[0]) {
		end = strings.IndexByte(url, '@') // The password has an unescaped "/", "?" or "#".
	}
	if end < 0 {
		return nil
	}
	user, password, _ := strings.Cut(url[:end], ":")
	if isLikelyGenerated(user) {
		return []Span{{0, end}}
	}
	if isSecretValue(password, certainlySecret) {
		return []Span{{len(user) + 1, end}}
	}
	return nil
}
