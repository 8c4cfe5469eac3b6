package policy

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/azshelter/azshelter/internal/textlimit"
)

// maxKeyBytes limits an unknown key in an error message.
const maxKeyBytes = 60

//go:embed policy.schema.json
var schemaJSON []byte

var getSchema = sync.OnceValue(func() (parsed *jsonschema.Schema) {
	if err := json.Unmarshal(schemaJSON, &parsed); err != nil {
		panic("bug: " + err.Error())
	}
	return parsed
})

// typeNames describe the JSON Schema types in error messages.
var typeNames = map[string]string{
	"object": "a mapping", "array": "a list", "string": "text", "integer": "a whole number", "boolean": "true or false",
}

var scalarTags = map[string]string{"integer": "!!int", "boolean": "!!bool"}

// schemaValidator validates YAML nodes against the schema. A general JSON Schema validator works on decoded values,
// and so cannot report line numbers.
type schemaValidator struct {
	errs *errorList
	// visited prevents YAML aliases from causing exponential work.
	visited  map[visitedKey]bool
	patterns map[string]*regexp.Regexp
}

type visitedKey struct {
	node   *yaml.Node
	schema *jsonschema.Schema
}

func validateSchema(root *yaml.Node, errs *errorList) {
	v := &schemaValidator{errs: errs, visited: map[visitedKey]bool{}, patterns: map[string]*regexp.Regexp{}}
	v.validateNode(root, getSchema(), "the policy")
}

// validateNode uses label to refer to node in error messages.
func (v *schemaValidator) validateNode(node *yaml.Node, schema *jsonschema.Schema, label string) {
	node = cmp.Or(node.Alias, node)
	if v.visited[visitedKey{node, schema}] {
		return
	}
	v.visited[visitedKey{node, schema}] = true
	if schema.Ref != "" {
		schema = v.resolveScalarDefinition(node, schema.Ref)
	}
	if len(schema.AnyOf) > 0 {
		index := slices.IndexFunc(schema.AnyOf, func(option *jsonschema.Schema) bool { return hasType(node, option.Type) })
		schema = schema.AnyOf[max(0, index)]
	}
	switch {
	case node.Tag == "!!null" || node.Kind == yaml.ScalarNode && node.Value == "":
		v.errs.add(node, "%s is empty, and must be %s", label, typeNames[schema.Type])
	case !hasType(node, schema.Type):
		v.errs.add(node, "%s must be %s", label, typeNames[schema.Type])
	case schema.Type == "object":
		v.validateMapping(node, schema, label)
	case schema.Type == "array":
		v.validateList(node, schema, label)
	case schema.Type == "integer":
		v.validateInteger(node, schema, label)
	case schema.Type == "string":
		v.validateString(node, schema, label)
	}
}

// validateInteger rejects a leading zero, which YAML would parse as octal.
func (v *schemaValidator) validateInteger(node *yaml.Node, schema *jsonschema.Schema, label string) {
	value, err := strconv.Atoi(node.Value)
	if err != nil || node.Value[0] == '0' || float64(value) < *schema.Minimum || float64(value) > *schema.Maximum {
		v.errs.add(node, "%s must be from %.0f to %.0f, in decimal digits", label, *schema.Minimum, *schema.Maximum)
	}
}

// resolveScalarDefinition returns the plain form of a definition whose forms are a plain and a quoted scalar. If node
// has the quoted form, it converts node to the plain one.
func (v *schemaValidator) resolveScalarDefinition(node *yaml.Node, reference string) *jsonschema.Schema {
	forms := getSchema().Defs[path.Base(reference)].AnyOf
	plain := forms[0]
	quoted := forms[1]
	if node.Tag == "!!str" && v.matchesPattern(node, quoted.Pattern) {
		node.Tag = scalarTags[plain.Type]
		node.Value = strings.ToLower(node.Value)
	}
	return plain
}

// hasType accepts any scalar as a string, because true is a program name, and a hash may look like a number.
func hasType(node *yaml.Node, typeName string) bool {
	kinds := map[string]yaml.Kind{"object": yaml.MappingNode, "array": yaml.SequenceNode}
	return node.Kind == cmp.Or(kinds[typeName], yaml.ScalarNode) && node.Tag == cmp.Or(scalarTags[typeName], node.Tag)
}

func (v *schemaValidator) validateMapping(node *yaml.Node, schema *jsonschema.Schema, label string) {
	var keys []string
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0].Value
		switch {
		case schema.Properties[key] == nil:
			validKeys := strings.Join(slices.Sorted(maps.Keys(schema.Properties)), ", ")
			v.errs.add(pair[0], "unknown key %q in %s, which accepts: %s", textlimit.Truncate(key, maxKeyBytes), label, validKeys)
		case slices.Contains(keys, key):
			v.errs.add(pair[0], "%q is given twice", key)
		default:
			keys = append(keys, key)
			v.validateNode(pair[1], schema.Properties[key], strconv.Quote(key))
		}
	}
	for _, key := range schema.Required {
		if !slices.Contains(keys, key) {
			v.errs.add(node, "%s requires %q", label, key)
		}
	}
}

func (v *schemaValidator) validateList(node *yaml.Node, schema *jsonschema.Schema, label string) {
	if schema.MinItems != nil && len(node.Content) < *schema.MinItems {
		v.errs.add(node, "%s must not be an empty list", label)
	} else if schema.MaxItems != nil && len(node.Content) > *schema.MaxItems {
		v.errs.add(node, "%s is over the limit of %d entries", label, *schema.MaxItems)
	}
	for _, item := range node.Content {
		v.validateNode(item, schema.Items, "an entry of "+strings.TrimPrefix(label, "an entry of "))
	}
}

func (v *schemaValidator) validateString(node *yaml.Node, schema *jsonschema.Schema, label string) {
	switch {
	case schema.Pattern == "" || v.matchesPattern(node, schema.Pattern):
	case schema.Examples != nil: // An enumeration, whose pattern is case-insensitive.
		v.errs.add(node, "%s must be one of %s", label, fmt.Sprint(schema.Examples))
	default:
		// The message omits the value, which may be an API key pasted in place of its hash.
		v.errs.add(node, "%s has the wrong format. %s", label, schema.Description)
	}
}

func (v *schemaValidator) matchesPattern(node *yaml.Node, pattern string) bool {
	if v.patterns[pattern] == nil {
		v.patterns[pattern] = regexp.MustCompile(pattern)
	}
	return v.patterns[pattern].MatchString(node.Value)
}
