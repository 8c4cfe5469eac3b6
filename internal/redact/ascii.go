package redact

import "strings"

const whitespace = " \t\r\n"

func isDigit(b byte) bool        { return '0' <= b && b <= '9' }
func isUpper(b byte) bool        { return 'A' <= b && b <= 'Z' }
func isLower(b byte) bool        { return 'a' <= b && b <= 'z' }
func isLetter(b byte) bool       { return isLower(b) || isUpper(b) }
func isAlphanumeric(b byte) bool { return isLetter(b) || isDigit(b) }
func isBlank(b byte) bool        { return b == ' ' || b == '\t' }
func isNameByte(b byte) bool     { return isAlphanumeric(b) || b == '_' || b == '-' || b == '.' }
func isBase64Byte(b byte) bool   { return isAlphanumeric(b) || b == '+' || b == '/' }
func isTokenByte(b byte) bool    { return isNameByte(b) || isOneOf(b, "+/=~%") }

func isOneOf(b byte, set string) bool { return strings.IndexByte(set, b) >= 0 }

// getByte returns 0 for an index outside text.
func getByte(text string, index int) byte {
	if index < 0 || index >= len(text) {
		return 0
	}
	return text[index]
}

// skipWhile returns the index of the first byte from start on that does not match, or len(text).
func skipWhile(text string, start int, matches func(byte) bool) int {
	for start < len(text) && matches(text[start]) {
		start++
	}
	return start
}

// skipUntil returns the index of the first byte from start on that is in delimiters, or len(text).
func skipUntil(text string, start int, delimiters string) int {
	length := strings.IndexAny(text[start:], delimiters)
	if length < 0 {
		return len(text)
	}
	return start + length
}

// consistsOf reports whether text is not empty and all its bytes match.
func consistsOf(text string, matches func(byte) bool) bool {
	return text != "" && skipWhile(text, 0, matches) == len(text)
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}
