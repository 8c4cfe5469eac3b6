package gitconfig

import "strings"

// parser follows the "Syntax" section of git-config(1). Each method reports whether the input was valid.
type parser struct {
	text    string
	offset  int
	entries []Entry
	// The current section header.
	section, subsection string
}

var valueEscapes = map[byte]string{'\n': "", 'n': "\n", 't': "\t", 'b': "\b", '\\': `\`, '"': `"`}

// peekByte returns a line break at the end of the input, since the last line needs none.
func (p *parser) peekByte() byte {
	if p.offset >= len(p.text) {
		return '\n'
	}
	return p.text[p.offset]
}

func (p *parser) readByte() byte {
	char := p.peekByte()
	p.offset++
	return char
}

// readWhile returns the longest prefix whose bytes match. matches must be false for a line break.
func (p *parser) readWhile(matches func(byte) bool) string {
	var prefix []byte
	for matches(p.peekByte()) {
		prefix = append(prefix, p.readByte())
	}
	return string(prefix)
}

func (p *parser) skipComment() {
	p.readWhile(func(char byte) bool { return char != '\n' })
}

func (p *parser) parseFile() bool {
	for p.offset < len(p.text) {
		char := p.readByte()
		switch {
		case char == '\n' || isSpace(char):
		case char == '#' || char == ';':
			p.skipComment()
		case char == '[':
			if !p.parseHeader() {
				return false
			}
		case !isLetter(char) || !p.parseEntry(char):
			return false
		}
	}
	return true
}

func (p *parser) parseHeader() bool {
	header := strings.ToLower(p.readWhile(func(char byte) bool { return isNameByte(char) || char == '.' }))
	if p.readWhile(isSpace) != "" {
		subsection, valid := p.parseSubsection()
		if !valid {
			return false
		}
		header += "." + subsection
	}
	p.section, p.subsection, _ = strings.Cut(header, ".")
	return p.readByte() == ']' && header != ""
}

func (p *parser) parseSubsection() (string, bool) {
	if p.readByte() != '"' {
		return "", false
	}
	var subsection []byte
	for char := p.readByte(); char != '"'; char = p.readByte() {
		if char == '\\' {
			char = p.readByte()
		}
		if char == '\n' {
			return "", false
		}
		subsection = append(subsection, char)
	}
	return string(subsection), true
}

func (p *parser) parseEntry(firstByte byte) bool {
	name := strings.ToLower(string(firstByte) + p.readWhile(isNameByte))
	p.readWhile(func(char byte) bool { return char == ' ' || char == '\t' })
	separator := p.readByte()
	value, valid := "true", separator == '\n'
	if separator == '=' {
		value, valid = p.parseValue()
	}
	if valid {
		p.entries = append(p.entries, Entry{Section: p.section, Subsection: p.subsection, Name: name, Value: value})
	}
	return valid
}

func (p *parser) parseValue() (string, bool) {
	var value []byte
	isQuoted := false
	for {
		space := ""
		if !isQuoted {
			space = p.readWhile(isSpace)
		}
		char := p.readByte()
		if char == '\n' {
			return string(value), !isQuoted
		}
		if !isQuoted && (char == '#' || char == ';') {
			p.skipComment()
			continue
		}
		if len(value) > 0 {
			value = append(value, space...)
		}
		switch char {
		case '"':
			isQuoted = !isQuoted
		case '\\':
			unescaped, valid := valueEscapes[p.readByte()]
			if !valid {
				return "", false
			}
			value = append(value, unescaped...)
		default:
			value = append(value, char)
		}
	}
}

func isSpace(char byte) bool { return char == ' ' || char == '\t' || char == '\r' }

func isLetter(char byte) bool { return 'a' <= char && char <= 'z' || 'A' <= char && char <= 'Z' }

func isNameByte(char byte) bool { return isLetter(char) || '0' <= char && char <= '9' || char == '-' }
