package tools

import (
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/azshelter/azshelter/services/front/internal/arguments"
	"github.com/azshelter/azshelter/services/front/internal/result"
)

// parameter is one property of an input schema.
type parameter struct {
	name       string
	isRequired bool
	schema     jsonschema.Schema
}

// newInputSchema returns a flat object schema with one type per property, which is the subset that all clients accept.
func newInputSchema(params ...parameter) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	for _, param := range params {
		schema.Properties[param.name] = &param.schema
		schema.PropertyOrder = append(schema.PropertyOrder, param.name)
		if param.isRequired {
			schema.Required = append(schema.Required, param.name)
		}
	}
	return schema
}

func newStringParam(name, description string) parameter {
	return parameter{name: name, schema: jsonschema.Schema{Type: "string", Description: description}}
}

func newIntegerParam(name string, minimum float64, description string) parameter {
	return parameter{name: name, schema: jsonschema.Schema{Type: "integer", Minimum: &minimum, Description: description}}
}

func markRequired(param parameter) parameter {
	param.isRequired = true
	return param
}

var stdinParam = newStringParam("stdin", "Text for the command's standard input. Default: empty.")

var outputEncodingParam = parameter{name: "output_encoding", schema: jsonschema.Schema{
	Type:        "string",
	Enum:        []any{"text", result.Base64},
	Description: "Default: text. base64 returns the exact bytes of output that is not UTF-8.",
}}

func isBase64Requested(args *arguments.Arguments) bool {
	return args.Enum(outputEncodingParam.name, "text", result.Base64) == result.Base64
}
