package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// stringList is a flag whose entries are separated by commas or newlines. It is nil only if the flag was not set.
type stringList []string

func (l *stringList) UnmarshalText(text []byte) error {
	if *l == nil {
		*l = stringList{}
	}
	*l = append(*l, splitList(string(text), ',')...)
	return nil
}

// relativePathList is a stringList of paths below a workspace directory.
type relativePathList []string

func (l *relativePathList) UnmarshalText(text []byte) error {
	if *l == nil {
		*l = relativePathList{}
	}
	for _, path := range splitList(string(text), ',') {
		if !filepath.IsLocal(path) || filepath.Clean(path) == "." || strings.ContainsAny(path, `*?:"'`) || path[0] == '~' {
			return fmt.Errorf("%q is not a path relative to the workspace; separate entries with commas, without quotes or wildcards",
				path)
		}
		*l = append(*l, filepath.Clean(path))
	}
	return nil
}

// patternList is a stringList of regular expressions. A comma inside brackets or a repetition, as in [a-z]{1,3}, is not
// a separator.
type patternList []string

// unclosedBracketPattern matches a regular expression that ends inside a repetition or a character class.
var unclosedBracketPattern = regexp.MustCompile(`(^|[^\\])(\{\d+|\[[^\]]*)$`)

func (l *patternList) UnmarshalText(text []byte) error {
	patterns := append(patternList{}, *l...)
	isInsideBracket := false
	for _, part := range splitList(string(text), ',') {
		if isInsideBracket {
			patterns[len(patterns)-1] += "," + part
		} else {
			patterns = append(patterns, part)
		}
		isInsideBracket = unclosedBracketPattern.MatchString(patterns[len(patterns)-1])
	}
	*l = patterns
	return nil
}

// hasMatch reports whether a pattern matches all of name.
func (l patternList) hasMatch(name string) bool {
	return slices.ContainsFunc(l, func(pattern string) bool {
		isMatch, _ := regexp.MatchString(`^(?:`+pattern+`)$`, name)
		return isMatch
	})
}

// directoryList is a flag whose entries are separated as in PATH.
type directoryList []string

func (l *directoryList) UnmarshalText(text []byte) error {
	*l = append(*l, splitList(string(text), os.PathListSeparator)...)
	return nil
}

// splitList splits text at separator and at line breaks, trims each entry, and drops the empty ones.
func splitList(text string, separator rune) []string {
	isSeparator := func(r rune) bool { return r == separator || r == '\n' || r == '\r' }
	var entries []string
	for field := range strings.FieldsFuncSeq(text, isSeparator) {
		if entry := trimSpaceAndBOM(field); entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}

// positiveInt is an integer flag that must be at least 1.
type positiveInt int32

func (p *positiveInt) UnmarshalText(text []byte) error {
	value, err := strconv.ParseInt(string(text), 10, 32)
	if err != nil || value < 1 {
		return fmt.Errorf("must be an integer from 1 to 2147483647, not %q", text)
	}
	*p = positiveInt(value)
	return nil
}
