package main

import (
	"encoding/json"
	"testing"
)

func TestBuildClientConfig_PreservesProtectedPaths(t *testing.T) {
	for name, testCase := range map[string]struct {
		args          []string
		expected      string
		isSetExpected bool
	}{
		"default":  {[]string{"doctor"}, "", false},
		"disabled": {[]string{"doctor", "--protected-paths="}, "", true},
		"custom":   {[]string{"doctor", "--protected-paths=.git,Makefile"}, ".git,Makefile", true},
	} {
		parsed, err := newParser(nil).Parse(testCase.args)
		if err != nil {
			t.Fatal(err)
		}
		encoded, err := buildClientConfig(parsed)
		if err != nil {
			t.Fatal(err)
		}
		var config struct {
			MCPServers map[string]struct{ Env map[string]string }
		}
		if err := json.Unmarshal(encoded, &config); err != nil {
			t.Fatal(err)
		}
		actual, isSet := config.MCPServers["azshelter"].Env["AZSHELTER_PROTECTED_PATHS"]
		if actual != testCase.expected || isSet != testCase.isSetExpected {
			t.Errorf("%s: got %q (set: %v), expected %q (set: %v)", name, actual, isSet, testCase.expected, testCase.isSetExpected)
		}
	}
}
