package auth

import (
	"fmt"
	"os"
	"strings"
	"unicode"
)

// ReadToken reads a bearer token from the file at path, without a byte order mark or surrounding whitespace.
// Call it for each request, because Kubernetes rotates a projected token.
func ReadToken(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("reading the token: %w", err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
	isInvalidRune := func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }
	if token == "" || len(token) > maxTokenBytes || strings.ContainsFunc(token, isInvalidRune) {
		return "", fmt.Errorf("%s must contain one token and nothing else, saved as UTF-8", path)
	}
	return token, nil
}
