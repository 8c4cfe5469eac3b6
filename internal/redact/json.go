package redact

import (
	"bufio"
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	byteOrderMark = "\uFEFF"
	// maxColumnCount limits the memory for a table's header. Later columns are searched by format only.
	maxColumnCount = 10_000
	// maxCachedNameCount limits the memory for the levels of member names.
	maxCachedNameCount = 1024
)

// ErrInvalidJSON means that the input of CopyJSON is not JSON, is truncated, or nests deeper than 10,000 levels.
var ErrInvalidJSON = errors.New("the input is not valid JSON")

// scriptNames are the members, in lower case, whose string is a command line or a script.
var scriptNames = []string{"command", "commandline", "commandtoexecute", "appcommandline", "script", "scriptcontent", "args"}

// CopyJSON copies a sequence of JSON values from src to dst with Placeholder in place of each secret, and
// returns the number of strings that it changed. All other bytes are copied unchanged.
//
// It streams: before each read from src, it writes all that it has checked. After an error, dst has
// received a checked prefix of the input. An error of src or dst is returned as it is.
func CopyJSON(dst io.Writer, src io.Reader) (redactedCount int, err error) {
	return copyJSON(dst, src, 0)
}

func copyJSON(dst io.Writer, src io.Reader, depth int) (redactedCount int, err error) {
	input := bufio.NewReaderSize(src, len(byteOrderMark))
	if prefix, _ := input.Peek(1); string(prefix) == byteOrderMark[:1] {
		if r, _, _ := input.ReadRune(); string(r) != byteOrderMark {
			return 0, ErrInvalidJSON
		}
	}
	editor := &streamEditor{src: input, dst: dst}
	redactor := jsonRedactor{
		decoder: jsontext.NewDecoder(editor, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)),
		editor:  editor,
		depth:   depth,
		stack:   []container{{}},
		levels:  map[string]sensitivity{},
	}
	for err == nil {
		err = redactor.processToken()
	}
	switch {
	case editor.err != nil:
		err = editor.err
	case errors.Is(err, io.EOF):
		editor.checkedOffset = editor.bufferOffset + int64(len(editor.buffer))
		err = editor.flush()
	default:
		// The decoder's message would quote the input.
		err = fmt.Errorf("%w at byte %d", ErrInvalidJSON, redactor.decoder.InputOffset())
	}
	return editor.editCount, err
}

type jsonRedactor struct {
	decoder *jsontext.Decoder
	editor  *streamEditor
	depth   int
	// stack has the top level, and then each open object or array.
	stack  []container
	levels map[string]sensitivity
}

// container is an open object or array.
type container struct {
	isObject bool
	// name is the member whose value the container is, or an element of. It is in lower case, as is member.
	name string
	// level is that of name. inheritedLevel is the highest of this container and those around it.
	level, inheritedLevel sensitivity

	// member and memberLevel describe the current member of an object.
	member      string
	memberLevel sensitivity
	// pairLevel is the level of the name in a {name, value} pair, once hasPairName is set.
	pairLevel   sensitivity
	hasPairName bool
	// pendingValues precede the name of their pair.
	pendingValues []pendingValue
	// columnLevels are those of a table's "columns", which apply to its "rows".
	columnLevels []sensitivity

	// arguments treats the strings of an array as a command line.
	arguments ArgumentScanner
}

type pendingValue struct {
	text string
	edit *edit
}

// getContainer returns the innermost container for distance 0, its parent for 1, and so on.
func (r *jsonRedactor) getContainer(distance int) *container {
	return &r.stack[max(0, len(r.stack)-1-distance)]
}

func (r *jsonRedactor) processToken() error {
	_, index := r.decoder.StackIndex(r.decoder.StackDepth())
	if r.decoder.PeekKind() == jsontext.KindString {
		quoted, err := r.decoder.ReadValue()
		if err != nil {
			return err
		}
		text, _ := jsontext.AppendUnquote(nil, quoted) // Invalid UTF-8 becomes U+FFFD.
		if r.getContainer(0).isObject && index%2 == 0 {
			r.startMember(string(text))
		} else {
			end := r.decoder.InputOffset()
			r.processString(string(text), int(index), &edit{start: end - int64(len(quoted)), end: end})
		}
	} else {
		token, err := r.decoder.ReadToken()
		if err != nil {
			return err
		}
		kind := token.Kind()
		switch kind {
		case jsontext.KindBeginObject, jsontext.KindBeginArray:
			r.openContainer(kind == jsontext.KindBeginObject, int(index))
		case jsontext.KindEndObject, jsontext.KindEndArray:
			r.closeContainer()
		}
	}
	r.editor.checkedOffset = r.decoder.InputOffset()
	return nil
}

// getNameLevel caches classifyName, since the elements of a list repeat their member names.
func (r *jsonRedactor) getNameLevel(name string) sensitivity {
	level, isCached := r.levels[name]
	if !isCached {
		level = classifyName(name)
		if len(r.levels) < maxCachedNameCount && len(name) <= maxNameBytes {
			r.levels[name] = level
		}
	}
	return level
}

func (r *jsonRedactor) startMember(name string) {
	if len(name) > maxNameBytes {
		name = strings.Clone(name[len(name)-maxNameBytes:])
	}
	level := r.getNameLevel(name)
	object := r.getContainer(0)
	object.member = strings.ToLower(name)
	switch {
	case object.name == "permissions":
		level = notSecret // "secrets": ["get", "list"]
	case object.name == "key" && object.member == "keys":
		level = possiblySecret // The fields of a MongoDB index.
	case (object.name == "tags" || object.name == "labels") && level == probablySecret && strings.Contains(object.member, "key"):
		level = possiblySecret // Users choose these names, and "costKey" is a label.
	}
	object.memberLevel = level
}

// describeValue returns the name and level of the value at index in the innermost container.
func (r *jsonRedactor) describeValue(index int) (name string, level sensitivity) {
	current := r.getContainer(0)
	if current.isObject && isPairValueName(current.member) {
		return current.member, max(current.inheritedLevel, current.pairLevel)
	}
	if current.isObject {
		return current.member, current.memberLevel
	}
	columnLevels := r.getContainer(2).columnLevels
	if current.name == "rows" && index < len(columnLevels) {
		return current.name, columnLevels[index]
	}
	return current.name, current.level
}

func isPairValueName(name string) bool {
	return name == "value" || name == "values" || name == "defaultvalue"
}

func isPairName(name string) bool {
	return name == "name" || name == "key" || name == "parametername" || name == "variablename" || name == "headername"
}

func (r *jsonRedactor) openContainer(isObject bool, index int) {
	parent := r.getContainer(0)
	name, level := r.describeValue(index)
	child := container{isObject: isObject, name: name, level: level, inheritedLevel: max(level, parent.inheritedLevel)}
	if name == "properties" { // {"name": "password", "properties": {"value": "..."}} is a pair too.
		child.pairLevel = parent.pairLevel
	}
	r.stack = append(r.stack, child)
}

func (r *jsonRedactor) closeContainer() {
	closed := r.getContainer(0)
	parent := r.getContainer(1)
	if closed.name == "properties" && parent.isObject && parent.name != "properties" && !parent.hasPairName {
		parent.pendingValues = append(parent.pendingValues, closed.pendingValues...)
	} else {
		closed.resolvePendingValues()
	}
	table := r.getContainer(2)
	if closed.isObject && closed.name == "columns" && len(table.columnLevels) < maxColumnCount {
		table.columnLevels = append(table.columnLevels, closed.pairLevel)
	}
	r.stack = r.stack[:len(r.stack)-1]
}

func (c *container) resolvePendingValues() {
	for _, value := range c.pendingValues {
		if isSecretValue(value.text, c.pairLevel) {
			value.edit.setReplacement(Placeholder)
		}
		value.edit.isPending = false
	}
	c.pendingValues = nil
}

func (r *jsonRedactor) processString(text string, index int, change *edit) {
	current := r.getContainer(0)
	name, level := r.describeValue(index)
	if isCursorName(name) {
		return
	}
	if current.isObject && isPairName(name) {
		current.pairLevel = max(current.pairLevel, r.getNameLevel(text))
		current.hasPairName = current.hasPairName || name == "name" || current.pairLevel == certainlySecret
		if current.hasPairName {
			current.resolvePendingValues()
		}
	}

	redacted := Placeholder
	if !isSecretValue(text, level) {
		redacted = r.redactWithinString(text, name)
		change.isPending = current.isObject && isPairValueName(name) && !current.hasPairName
	}
	if redacted != text {
		change.setReplacement(redacted)
	}
	if change.isPending {
		current.pendingValues = append(current.pendingValues, pendingValue{text, change})
	}
	if change.isPending || change.replacement != nil {
		r.editor.edits = append(r.editor.edits, change)
	}
}

// redactWithinString handles a string that is not a secret as a whole, but may contain some.
func (r *jsonRedactor) redactWithinString(text, name string) string {
	current := r.getContainer(0)
	if isTemplateExpression(text) {
		return Replace(text, findInTemplateExpression(text), Placeholder)
	}
	trimmed := strings.TrimSpace(text)
	if r.depth < maxNestingDepth && isOneOf(getByte(trimmed, 0), "{[") && isOneOf(getByte(trimmed, len(trimmed)-1), "}]") {
		var redacted strings.Builder
		if _, err := copyJSON(&redacted, strings.NewReader(text), r.depth+1); err == nil {
			return redacted.String()
		}
	}
	if hasEncodedSecret(text) {
		return Placeholder
	}
	isScript := slices.Contains(scriptNames, name)
	var spans []Span
	if !current.isObject && (isScript || name == "arguments" || current.arguments.rules != nil || getByte(text, 0) == '-') {
		spans = current.arguments.Find(text)
	}
	if isScript {
		spans = append(spans, FindInScript(text)...)
	}
	return Replace(text, mergeSpans(append(spans, FindInText(text)...)), Placeholder)
}

// findInTemplateExpression searches each string literal separately, since the rest is code.
func findInTemplateExpression(expression string) (spans []Span) {
	offset := 0
	isLiteral := false
	for part := range strings.SplitSeq(expression, "'") {
		if isLiteral {
			spans = append(spans, shiftSpans(FindInText(part), offset)...)
		}
		offset += len(part) + 1
		isLiteral = !isLiteral
	}
	return spans
}

// hasEncodedSecret reports whether text is the base64 encoding of text with a secret, such as a start-up script.
func hasEncodedSecret(text string) bool {
	if len(text) < minGeneratedBytes || len(text)%4 != 0 || !consistsOf(strings.TrimRight(text, "="), isBase64Byte) {
		return false
	}
	decoded, err := base64.StdEncoding.DecodeString(text)
	return err == nil && utf8.Valid(decoded) && len(findInUnparsedScript(string(decoded), 0)) > 0
}
