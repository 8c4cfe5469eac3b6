package result

import (
	"maps"

	"github.com/google/jsonschema-go/jsonschema"
)

// Schema returns the schema of a command's structured content, extended with a tool's extraProperties.
func Schema(extraProperties map[string]*jsonschema.Schema) *jsonschema.Schema {
	properties := map[string]*jsonschema.Schema{
		"stdout":          {Type: "string"},
		"stderr":          {Type: "string"},
		"exit_code":       {Type: "integer", Description: "Absent until there is one."},
		"duration_ms":     {Type: "integer"},
		"timed_out":       {Type: "boolean", Description: "The timeout killed the command."},
		"truncated":       {Type: "boolean", Description: "Part of a stream is missing."},
		"lossy":           {Type: "boolean", Description: "Invalid UTF-8 was replaced with U+FFFD."},
		"output_encoding": {Type: "string", Description: "base64 if both streams are in base64. Absent for text."},
		"notes":           {Type: "string", Description: "What else happened, and what to do next."},
	}
	maps.Copy(properties, extraProperties)
	return &jsonschema.Schema{Type: "object", Properties: properties}
}
