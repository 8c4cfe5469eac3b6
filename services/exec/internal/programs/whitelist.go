package programs

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/policy"
)

// Whitelist is the set of program names that may be the first argument of a stage.
type Whitelist struct {
	Names    []string
	Patterns []string
	// Build lists the build commands among Names, which may execute any file that they can read.
	Build []string

	rules            map[string]policy.Command
	compiledPatterns []*regexp.Regexp
}

// NewWhitelist validates the names in commands and compiles patterns, which are regular expressions.
func NewWhitelist(commands []policy.Command, patterns []string) (*Whitelist, error) {
	w := &Whitelist{Patterns: patterns, rules: map[string]policy.Command{}}
	for _, command := range commands {
		w.rules[command.Name] = command
	}
	w.Names = slices.Sorted(maps.Keys(w.rules))
	for _, name := range w.Names {
		if isMalformedEntry(name) {
			return nil, fmt.Errorf("ALLOW_COMMANDS has the entry %q: give bare program names, separated by commas", name)
		}
		if w.rules[name].Build {
			w.Build = append(w.Build, name)
		}
	}
	for _, pattern := range patterns {
		if _, err := regexp.Compile(pattern); err != nil {
			return nil, fmt.Errorf("ALLOW_PATTERNS has the entry %q: %w", pattern, err)
		}
		w.compiledPatterns = append(w.compiledPatterns, regexp.MustCompile(`^(?:`+pattern+`)$`))
	}
	return w, nil
}

// isMalformedEntry reports whether name contains a quote or a semicolon, or contains whitespace without being a path.
func isMalformedEntry(name string) bool {
	return strings.ContainsAny(name, "\"';") || strings.ContainsAny(name, " \t") && !strings.ContainsAny(name, `/\`)
}

// IsEmpty reports whether w has no names and no patterns.
func (w *Whitelist) IsEmpty() bool { return len(w.Names)+len(w.Patterns) == 0 }

// FindRule reports whether name is in w.Names or fully matches a pattern. A match by pattern has the zero rule.
func (w *Whitelist) FindRule(name string) (rule policy.Command, isAllowed bool) {
	if rule, ok := w.rules[name]; ok {
		return rule, true
	}
	isMatch := func(pattern *regexp.Regexp) bool { return pattern.MatchString(name) }
	return policy.Command{}, !IsUnsafeName(name) && slices.ContainsFunc(w.compiledPatterns, isMatch)
}

// IsUnsafeName reports whether name contains whitespace or a shell metacharacter.
func IsUnsafeName(name string) bool { return strings.ContainsAny(name, " \t\r\n`;&|<>") }
