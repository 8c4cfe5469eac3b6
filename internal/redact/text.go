package redact

import "strings"

// maxGeneratedBytes limits the lookahead for a value that may turn out not to be secret, which keeps the time linear.
const maxGeneratedBytes = 256

// FindInText returns the secrets in unstructured text: values of assignments, headers, query parameters,
// flags and XML elements with a secret's name, credentials in URLs, private keys and well-known tokens.
func FindInText(text string) []Span {
	spans := findByFormat(text)
	pairLevel := notSecret // That of the name in the latest {name, value} pair.
	for start := 0; start < len(text); {
		end := skipWhile(text, start, isNameByte)
		if end == start {
			start++
			continue
		}
		classify := classifyName
		word := text[start:end]
		switch {
		case strings.EqualFold(word, "name") || strings.EqualFold(word, "key"):
			prefix := text[:min(len(text), end+maxNameBytes)]
			name, _ := findNamedValue(prefix, Span{start, end}, func(string) sensitivity { return certainlySecret })
			pairLevel = classifyName(text[name.Start:name.End])
		case strings.EqualFold(word, "value"):
			valueLevel := pairLevel
			classify = func(string) sensitivity { return valueLevel }
			pairLevel = notSecret
		}
		value, level := findNamedValue(text, Span{start, end}, classify)
		if isSecretValue(text[value.Start:value.End], level) {
			spans = append(spans, value)
			end = value.End
		} else if level > possiblySecret {
			end = max(end, value.End)
		}
		start = end
	}
	return mergeSpans(spans)
}

// findNamedValue returns the value that follows name in text, and the level of that name.
func findNamedValue(text string, name Span, classify func(name string) sensitivity) (Span, sensitivity) {
	word := text[name.Start:name.End]
	before := getByte(text, name.Start-1)
	separator := name.End
	isQuoted := false
	if before == '"' || before == '\'' {
		separator = skipWhile(text, separator, func(b byte) bool { return b == '\\' || b == before || b == ']' })
		isQuoted = separator > name.End
	}
	separator = skipWhile(text, separator, isBlank)
	start := skipWhile(text, min(len(text), separator+1), isBlank)
	delimiters := whitespace + ";\"'`"
	var level sensitivity

	operator := getByte(text, separator)
	switch {
	case operator == '=' && !isOneOf(getByte(text, separator+1), "=~>"):
		level = classify(word)
		switch {
		case separator == name.End && start > separator+1:
			return Span{}, notSecret // NAME= is empty, and the next word is unrelated.
		case before == '?' || before == '&' || strings.HasSuffix(text[:name.Start], "&amp;"):
			delimiters += "&<"
			if word == "code" { // The key of an Azure Function.
				level = possiblySecret
			}
		case before == ',':
			delimiters += ","
		case before == ';' && !strings.Contains(word, "_"):
			delimiters = ";\r\n\"" // A connection string's values may contain spaces.
		}
	case operator == ':':
		level = classify(word)
		switch {
		case isOneOf(getByte(text, start), "{[/:"):
			return Span{}, notSecret
		case isQuoted:
			delimiters += ",}"
		case isLineStart(text, name.Start) || isCredentialHeader(word):
			delimiters = "\r\n"
			if before == '"' || before == '\'' {
				delimiters += string(before)
			}
		case level < certainlySecret || start == separator+1:
			level = min(level, possiblySecret) // Prose, or an identifier such as image:tag.
		}
	case operator == '>' && before == '<':
		level = classify(word)
		delimiters = "<"
	case separator == name.End || isQuoted || operator == '-':
		return Span{}, notSecret
	case word[0] == '-':
		level = classifyFlag(word)
		start = separator
	case strings.EqualFold(word, "ConvertTo-SecureString"):
		level = certainlySecret
		start = separator
	case strings.EqualFold(word, "bearer") || strings.EqualFold(word, "basic"):
		level = possiblySecret
		start = separator
	}
	if level == notSecret {
		return Span{}, notSecret
	}
	return delimitValue(text, start, delimiters, level), level
}

// delimitValue returns the value at start, without its quotes.
func delimitValue(text string, start int, delimiters string, level sensitivity) Span {
	quote := getByte(text, start)
	switch {
	case quote == '\\' && getByte(text, start+1) == '"': // JSON within a string.
		start += 2
		delimiters = `\`
	case quote == '"' || quote == '\'':
		start++
		delimiters = string(quote)
	case quote == '{' && delimiters[0] == ';': // ODBC quotes with braces.
		start++
		delimiters = "}"
	}
	// These begin a value that is not secret itself, so the search continues within it.
	if strings.HasPrefix(text[start:], "$(") || getByte(text, start) == '`' || strings.HasPrefix(text[start:], "{{") {
		return Span{start, start}
	}
	if level == possiblySecret || level == probablySecret && hasPrefixFold(text[start:], "https://") {
		prefix := text[:min(len(text), start+maxGeneratedBytes)]
		end := skipWhile(prefix, start, isTokenByte)
		if !isLikelyGenerated(text[start:end]) {
			return Span{start, start}
		}
		return Span{start, skipWhile(text, end, isTokenByte)}
	}
	end := skipUntil(text, start, delimiters)
	for delimiters == `"` && end < len(text) && text[end-1] == '\\' {
		end = skipUntil(text, end+1, delimiters)
	}
	return Span{start, end}
}

// isLineStart reports whether only indentation or a YAML list marker precedes index on its line.
func isLineStart(text string, index int) bool {
	const maxIndentBytes = 64
	prefix := strings.TrimRight(text[max(0, index-maxIndentBytes):index], " \t-")
	return prefix == "" || strings.HasSuffix(prefix, "\n")
}

// isCredentialHeader matches the headers whose value has several words.
func isCredentialHeader(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, "authorization") || strings.HasSuffix(name, "cookie")
}
