package redact

import (
	"slices"
	"strings"
	"time"
)

const (
	minGeneratedBytes = 16
	maxNumberDigits   = 10
)

// keywords are settings or existing masks, whatever name they are assigned to.
var keywords = []string{"true", "false", "null", "none", "on", "off", "enabled", "disabled", "***", Placeholder}

// isSecretValue reports whether all of value is a secret, given the level of its name.
func isSecretValue(value string, level sensitivity) bool {
	switch {
	case level == notSecret || value == "":
		return false
	case level == possiblySecret:
		return isLikelyGenerated(value)
	case isKeyword(value) || isTimestamp(value) || isReference(value) || isTemplateExpression(value):
		return false
	case level == probablySecret:
		return !isNumber(value) && !hasPrefixFold(value, "https://")
	}
	return true
}

func isKeyword(value string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool { return strings.EqualFold(keyword, value) })
}

func isNumber(value string) bool {
	return len(value) <= maxNumberDigits && consistsOf(value, isDigit)
}

func isTimestamp(value string) bool {
	if getByte(value, len("2006")) != '-' {
		return false
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, time.DateOnly} {
		if _, err := time.Parse(layout, value); err == nil {
			return true
		}
	}
	return false
}

// isReference reports whether value only names a secret that is stored elsewhere.
func isReference(value string) bool {
	for _, delimiters := range [][2]string{
		{"${", "}"}, {"$(", ")"}, {"{{", "}}"}, {"@{", "}"}, {"@parameters(", ")"}, {"@Microsoft.KeyVault(", ")"},
		{"/subscriptions/", ""}, {"secretref:", ""}, {"keyvaultref:", ""},
	} {
		if hasPrefixFold(value, delimiters[0]) && strings.HasSuffix(value, delimiters[1]) {
			return true
		}
	}
	return false
}

// isTemplateExpression matches a function call in brackets, such as [parameters('adminPassword')].
func isTemplateExpression(value string) bool {
	if getByte(value, 0) != '[' || !strings.HasSuffix(value, "]") {
		return false
	}
	nameEnd := skipWhile(value, 1, isNameByte)
	return nameEnd > 1 && getByte(value, nameEnd) == '(' && strings.Contains(value, ")")
}

// isLikelyGenerated reports whether value resembles random hex or base64, as opposed to a name, a path or a GUID.
func isLikelyGenerated(value string) bool {
	if len(value) < minGeneratedBytes || !consistsOf(value, isTokenByte) {
		return false
	}
	longestRun := 0
	classChangeCount := 0
	for start := 0; start < len(value); start++ {
		end := skipWhile(value, start, func(b byte) bool { return isBase64Byte(b) || b == '%' })
		longestRun = max(longestRun, end-start)
		for i := start + 1; i < end; i++ {
			if isDigit(value[i]) != isDigit(value[i-1]) || isUpper(value[i]) && isLower(value[i-1]) {
				classChangeCount++
			}
		}
		start = end
	}
	return longestRun >= minGeneratedBytes && classChangeCount*5 >= len(value) && strings.ContainsAny(value, "0123456789+=")
}
