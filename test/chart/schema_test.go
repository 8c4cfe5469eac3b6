// Package chart tests the manifests that the Helm chart renders. test/cluster tests the chart on a cluster.
package chart

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"regexp"
	"slices"
	"testing"
)

const chartDirectory = "../../charts/azshelter"

var update = flag.Bool("update", false, "copy policy.schema.json into values.schema.json")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Helm does not resolve a $ref to another file, so values.schema.json embeds a copy of the policy schema.
func TestValuesSchema_EmbedsCurrentPolicySchema(t *testing.T) {
	original := must(os.ReadFile("../../internal/policy/policy.schema.json"))
	relocated := bytes.ReplaceAll(original, []byte(`"$ref": "#/`), []byte(`"$ref": "#/definitions/policy/`))
	var policy map[string]any
	if err := json.Unmarshal(relocated, &policy); err != nil {
		t.Fatal(err)
	}
	delete(policy, "$schema")
	file := chartDirectory + "/values.schema.json"
	schema := must(os.ReadFile(file))
	indexes := regexp.MustCompile(`(?s)"definitions".*\n    "policy": ([^\n]*)`).FindSubmatchIndex(schema)
	expected := slices.Concat(schema[:indexes[2]], must(json.Marshal(policy)), schema[indexes[3]:])
	if *update {
		if err := os.WriteFile(file, expected, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if !bytes.Equal(schema, expected) {
		t.Error("the chart's copy of the policy schema is stale: run make generate")
	}
}
