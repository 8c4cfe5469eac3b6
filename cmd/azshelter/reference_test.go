package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"
)

var update = flag.Bool("update", false, "rewrite the reference")

const referenceFile = "../../docs/reference.md"

func TestReference_IsUpToDate(t *testing.T) {
	writer := &referenceWriter{t: t}
	writer.WriteString("# Reference\n\n`make generate` generates this page from the source code.\n")
	writer.writeTools()
	writer.writeCommandsAndFlags(newParser(nil).Model)
	writer.writeChartValues()
	if *update {
		writer.requireNoError(os.WriteFile(referenceFile, []byte(writer.String()), 0o644))
	}
	if string(writer.readFile(referenceFile)) != writer.String() {
		t.Error("docs/reference.md is stale: run make generate")
	}
}

// referenceWriter builds the Markdown of docs/reference.md.
type referenceWriter struct {
	strings.Builder
	t *testing.T
}

func (w *referenceWriter) requireNoError(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *referenceWriter) readFile(path string) []byte {
	content, err := os.ReadFile(path)
	w.requireNoError(err)
	return content
}

func (w *referenceWriter) writeTableHeader(title string, columnNames ...string) {
	fmt.Fprintf(w, "\n%s\n\n", title)
	w.writeRow(columnNames...)
	w.WriteString(strings.Repeat("|---", len(columnNames)) + "|\n")
}

func (w *referenceWriter) writeRow(columns ...string) {
	for _, column := range columns {
		fmt.Fprintf(w, "| %s ", strings.ReplaceAll(column, "|", `\|`))
	}
	w.WriteString("|\n")
}

// formatCode returns texts as comma-separated Markdown code spans.
func formatCode(texts ...string) string {
	if strings.Join(texts, "") == "" {
		return ""
	}
	return "`" + strings.Join(texts, "`, `") + "`"
}

// writeTools reads the snapshots, which a test in the tools package compares with the definitions.
func (w *referenceWriter) writeTools() {
	w.writeTableHeader("## Tools", "Tool", "Argument", "Type", "Description")
	snapshotPaths, _ := filepath.Glob("../../services/front/internal/tools/testdata/*.json")
	for _, path := range snapshotPaths {
		var tool struct {
			Name, Title string
			InputSchema struct {
				Required   []string
				Properties map[string]struct{ Type, Description string }
			}
		}
		w.requireNoError(json.Unmarshal(w.readFile(path), &tool))
		w.writeRow(formatCode(tool.Name), "", "", tool.Title)
		for _, name := range slices.Sorted(maps.Keys(tool.InputSchema.Properties)) {
			argument := tool.InputSchema.Properties[name]
			if slices.Contains(tool.InputSchema.Required, name) {
				argument.Type += ", required"
			}
			w.writeRow("", formatCode(name), argument.Type, argument.Description)
		}
	}
}

func (w *referenceWriter) writeCommandsAndFlags(model *kong.Application) {
	type flagRow struct{ name, envNames, defaultValue, help string }
	commandsByFlag := map[flagRow][]string{}
	w.writeTableHeader("## Commands", "Command", "Description")
	for _, command := range model.Leaves(true) {
		w.writeRow(formatCode("azshelter "+strings.TrimSuffix(command.Summary(), " [flags]")), command.Help)
		for _, flag := range command.Flags {
			row := flagRow{flag.Name, formatCode(flag.Envs...), formatCode(flag.Default), flag.Help}
			commandsByFlag[row] = append(commandsByFlag[row], command.Name)
		}
	}
	rows := slices.SortedFunc(maps.Keys(commandsByFlag), func(a, b flagRow) int {
		return cmp.Or(cmp.Compare(a.name, b.name), slices.Compare(commandsByFlag[a], commandsByFlag[b]))
	})
	w.writeTableHeader("## Flags", "Flag", "Environment variable", "Default", "Commands", "Description")
	for _, row := range rows {
		w.writeRow(formatCode("--"+row.name), row.envNames, row.defaultValue, strings.Join(commandsByFlag[row], ", "), row.help)
	}
}

func (w *referenceWriter) writeChartValues() {
	var document yaml.Node
	w.requireNoError(yaml.Unmarshal(w.readFile("../../charts/azshelter/values.yaml"), &document))
	w.writeTableHeader("## Chart values", "Value", "Default", "Description")
	w.writeMappingRows("", document.Content[0])
}

// writeMappingRows writes a row for each key in mapping, recursively, with the key's comment as its description.
func (w *referenceWriter) writeMappingRows(prefix string, mapping *yaml.Node) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := pair[0]
		value := pair[1]
		name := prefix + key.Value
		comment := strings.Join(strings.Fields(strings.ReplaceAll(key.HeadComment, "#", "")), " ")
		if value.Kind == yaml.MappingNode && value.Style != yaml.FlowStyle {
			if comment != "" {
				w.writeRow(formatCode(name), "", comment)
			}
			w.writeMappingRows(name+".", value)
			continue
		}
		var decoded any
		w.requireNoError(value.Decode(&decoded))
		defaultValue, err := json.Marshal(decoded)
		w.requireNoError(err)
		w.writeRow(formatCode(name), formatCode(string(defaultValue)), comment)
	}
}
