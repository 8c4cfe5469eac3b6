package redact

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// These limits bound the recursion of the parser. A larger script is split by findInUnparsedScript.
	maxParsedBytes    = 32 << 10
	maxParsedBrackets = 1000
	// expansionByte represents a variable or a command substitution in a shellWord.
	expansionByte = 0
)

// FindInScript returns the secrets in a bash script. If the script parses, no span covers a variable or
// a command substitution, so that masking a secret does not hide a command.
func FindInScript(script string) []Span { return findInScript(script, 0) }

func findInScript(script string, depth int) []Span {
	if depth > maxNestingDepth || consistsOf(script, isNameByte) {
		return FindInText(script)
	}
	bracketCount := strings.Count(script, "(") + strings.Count(script, "{") + strings.Count(script, "[")
	if len(script) > maxParsedBytes || bracketCount > maxParsedBrackets {
		return findInUnparsedScript(script, depth)
	}
	// The parser skips NUL, which would shift offsets. An enclosing script's expansions are represented by NUL.
	source := strings.ReplaceAll(script, "\x00", "_")
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(source), "")
	if err != nil {
		return findInUnparsedScript(script, depth)
	}
	scanner := scriptScanner{source: source, depth: depth, visited: map[*syntax.Word]bool{}}
	syntax.Walk(file, scanner.visitNode)
	return mergeSpans(scanner.spans)
}

type scriptScanner struct {
	source string
	depth  int
	// visited has the words that were searched in the context of their parent node.
	visited map[*syntax.Word]bool
	spans   []Span
}

func (s *scriptScanner) visitNode(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.Stmt:
		s.scanRedirects(node)
	case *syntax.BinaryCmd:
		s.scanPipedSecret(node)
	case *syntax.CallExpr:
		arguments := ArgumentScanner{depth: s.depth}
		for _, word := range node.Args {
			s.scanWord(word, arguments.Find)
		}
		s.scanPowerShellAssignment(node.Args)
	case *syntax.Assign:
		if node.Name != nil {
			s.scanAssignedValue(node.Name.Value, node.Value)
		}
		if node.Name != nil && node.Array != nil {
			for _, element := range node.Array.Elems {
				s.scanAssignedValue(node.Name.Value, element.Value)
			}
		}
	case *syntax.ParamExp:
		if node.Param != nil && node.Exp != nil { // ${PASSWORD:-default}
			s.scanAssignedValue(node.Param.Value, node.Exp.Word)
		}
	case *syntax.Word:
		if !s.visited[node] {
			s.scanWord(node, FindInText)
		}
	case *syntax.Comment:
		span := s.getSpan(node)
		s.spans = append(s.spans, shiftSpans(findInUnparsedScript(s.source[span.Start:span.End], s.depth), span.Start)...)
	}
	return true
}

// scanRedirects handles the here-documents that are a script, and the here-strings that are a secret.
func (s *scriptScanner) scanRedirects(statement *syntax.Stmt) {
	call, isCall := statement.Cmd.(*syntax.CallExpr)
	if !isCall || len(call.Args) == 0 {
		return
	}
	rules := findProgramRules(call.Args[0].Lit())
	for _, redirect := range statement.Redirs {
		if redirect.Hdoc != nil && (rules == shellRules || rules == remoteRules) {
			s.scanWord(redirect.Hdoc, func(text string) []Span { return findInScript(text, s.depth+1) })
		} else if redirect.Op == syntax.WordHdoc && hasSecretOnStdin(call) {
			s.scanWord(redirect.Word, findWholeValue)
		}
	}
}

// scanPipedSecret handles `echo SECRET | docker login --password-stdin`.
func (s *scriptScanner) scanPipedSecret(pipe *syntax.BinaryCmd) {
	producer, isProducerCall := pipe.X.Cmd.(*syntax.CallExpr)
	consumer, isConsumerCall := pipe.Y.Cmd.(*syntax.CallExpr)
	if pipe.Op != syntax.Pipe || !isProducerCall || !isConsumerCall || len(producer.Args) < 2 {
		return
	}
	program := producer.Args[0].Lit()
	if (program == "echo" || program == "printf") && hasSecretOnStdin(consumer) {
		s.scanWord(producer.Args[len(producer.Args)-1], findWholeValue)
	}
}

func hasSecretOnStdin(call *syntax.CallExpr) bool {
	return slices.ContainsFunc(call.Args, func(word *syntax.Word) bool {
		return slices.Contains([]string{"--password-stdin", "--with-token", "chpasswd"}, word.Lit())
	})
}

func findWholeValue(text string) []Span { return []Span{{0, len(text)}} }

// scanPowerShellAssignment handles `$password = "value"`, which bash parses as a command.
func (s *scriptScanner) scanPowerShellAssignment(words []*syntax.Word) {
	if len(words) == 3 && words[1].Lit() == "=" {
		name := s.getSpan(words[0])
		s.scanAssignedValue(s.source[name.Start:name.End], words[2])
	}
}

func (s *scriptScanner) scanAssignedValue(name string, value *syntax.Word) {
	if value == nil {
		return
	}
	s.scanWord(value, func(text string) []Span {
		if isSecretValue(text, classifyName(name)) {
			return findWholeValue(text)
		}
		return FindInText(text)
	})
}

// scanWord calls find on the unquoted text of word, and records the result as spans of the source.
func (s *scriptScanner) scanWord(word *syntax.Word, find func(string) []Span) {
	s.visited[word] = true
	var unquoted shellWord
	s.appendParts(&unquoted, word.Parts)
	for _, span := range find(string(unquoted.text)) {
		s.spans = append(s.spans, mergeSpans(unquoted.sources[span.Start:span.End])...)
	}
}

// shellWord is a word without its quotes. sources has the source range of each byte of text,
// which is empty for an expansion.
type shellWord struct {
	text    []byte
	sources []Span
}

func (w *shellWord) appendByte(b byte, source Span) {
	w.text = append(w.text, b)
	w.sources = append(w.sources, source)
}

func (s *scriptScanner) appendParts(word *shellWord, parts []syntax.WordPart) {
	for _, part := range parts {
		span := s.getSpan(part)
		switch part := part.(type) {
		case *syntax.DblQuoted:
			s.appendParts(word, part.Parts)
		case *syntax.SglQuoted:
			for i := skipUntil(s.source, span.Start, "'") + 1; i < span.End-1; i++ {
				word.appendByte(s.source[i], Span{i, i + 1})
			}
		case *syntax.Lit:
			for i := span.Start; i < span.End; i++ {
				start := i
				if s.source[i] == '\\' && i+1 < span.End && !isAlphanumeric(s.source[i+1]) {
					i++
				}
				if i == start || s.source[i] != '\n' { // A line continuation is no part of the word.
					word.appendByte(s.source[i], Span{start, i + 1})
				}
			}
		default:
			word.appendByte(expansionByte, Span{})
		}
	}
}

func (s *scriptScanner) getSpan(node syntax.Node) Span {
	end := min(int(node.End().Offset()), len(s.source))
	return Span{min(int(node.Pos().Offset()), end), end}
}

// findInUnparsedScript handles a script that is truncated, malformed or for another shell. It searches
// the script as text, and splits it into arguments by whitespace and quotes alone.
func findInUnparsedScript(script string, depth int) []Span {
	spans := FindInText(script)
	arguments := ArgumentScanner{depth: depth}
	for start := 0; start < len(script); {
		end := start + 1
		b := script[start]
		switch {
		case b == '\\' && getByte(script, end) == '\n':
			end++
		case isOneOf(b, "\n;|&()`"):
			arguments = ArgumentScanner{depth: depth}
		case b == '"' || b == '\'':
			end = skipUntil(script, end, string(b)+"\n")
			spans = append(spans, shiftSpans(arguments.Find(script[start+1:end]), start+1)...)
			if getByte(script, end) == b {
				end++
			}
		case !isOneOf(b, whitespace+"$"):
			end = skipUntil(script, start, whitespace+";|&()`")
			if !strings.HasSuffix(script[start:end], "$") { // The start of a command substitution.
				spans = append(spans, shiftSpans(arguments.Find(script[start:end]), start)...)
			}
		}
		start = end
	}
	return mergeSpans(spans)
}
