package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxFileBytes  = 4 << 20
	maxErrorCount = 20
)

// Load reads and validates a policy file.
func Load(path string) (*Policy, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the policy: %w", err)
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileBytes+1))
}

// Parse decodes and validates a policy. Its error has a line "name:LINE: cause" for each invalid entry.
func Parse(name string, text []byte) (*Policy, error) {
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is over the limit of %d bytes", name, maxFileBytes)
	}
	root, err := decodeDocument(name, text)
	if err != nil {
		return nil, err
	}
	errs := &errorList{fileName: name}
	validateSchema(root, errs)
	if err := errs.join(); err != nil {
		return nil, err
	}
	p := &Policy{}
	if err := root.Decode(p); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	p.validateSemantics(root, errs)
	if err := errs.join(); err != nil {
		return nil, err
	}
	p.findIgnoredReadPaths(root, errs)
	p.ignoredEntriesErr = errs.join()
	p.buildIndex()
	return p, nil
}

// decodeDocument returns the root node of text, which must be a single YAML document.
func decodeDocument(name string, text []byte) (*yaml.Node, error) {
	var document, nextDocument yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf(`%s is empty: to deny all callers, write "profiles: []"`, name)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not valid YAML: %s%s", name, strings.TrimPrefix(err.Error(), "yaml: "), findSyntaxHint(text))
	}
	err = decoder.Decode(&nextDocument)
	isLastDocument := errors.Is(err, io.EOF) || err == nil && nextDocument.Content[0].Tag == "!!null"
	if !isLastDocument {
		return nil, fmt.Errorf("%s continues after a --- line: a policy is one YAML document", name)
	}
	return document.Content[0], nil
}

// findSyntaxHint describes the copy-and-paste errors that the YAML parser's messages do not identify.
func findSyntaxHint(text []byte) string {
	for index, line := range strings.Split(string(text), "\n") {
		unindented := strings.TrimLeft(line, " ")
		switch {
		case strings.HasPrefix(unindented, "\t"):
			return fmt.Sprintf(" (line %d is indented with a tab: use spaces)", index+1)
		case strings.HasPrefix(unindented, "```"):
			return fmt.Sprintf(" (line %d is a Markdown code fence: remove it)", index+1)
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf(" (line %d contains a no-break space, U+00A0: use an ordinary one)", index+1)
		}
	}
	return ""
}

// errorList collects the first maxErrorCount errors in a file.
type errorList struct {
	fileName string
	errs     []error
}

// add records an error at the line of node.
func (l *errorList) add(node *yaml.Node, format string, args ...any) {
	if len(l.errs) < maxErrorCount {
		l.errs = append(l.errs, fmt.Errorf("%s:%d: %s", l.fileName, node.Line, fmt.Sprintf(format, args...)))
	}
}

// join returns nil if the list is empty.
func (l *errorList) join() error { return errors.Join(l.errs...) }

// findNode follows selectors, which are mapping keys and sequence indexes, from node. It skips a selector that does
// not apply, so the result is the closest node that exists.
func findNode(node *yaml.Node, selectors ...any) *yaml.Node {
	for _, selector := range selectors {
		if index, ok := selector.(int); ok && node.Kind == yaml.SequenceNode {
			node = node.Content[index]
			continue
		}
		for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
			if node.Content[i].Value == selector {
				node = node.Content[i+1]
				break
			}
		}
	}
	return node
}
