package main

import (
	"slices"
	"testing"
)

func TestStringList_DistinguishesEmptyFromUnset(t *testing.T) {
	var list stringList
	if err := list.UnmarshalText([]byte(" , ")); err != nil || list == nil || len(list) != 0 {
		t.Errorf("got %#v and %v, expected an empty non-nil list", list, err)
	}
}

func TestPatternList_KeepsCommasInsideBrackets(t *testing.T) {
	var list patternList
	err := list.UnmarshalText([]byte("\uFEFF[a-z]{1,3}, [,.]x\r\npython3"))
	expected := patternList{"[a-z]{1,3}", "[,.]x", "python3"}
	if err != nil || !slices.Equal(list, expected) {
		t.Errorf("got %q and %v, expected %q", list, err, expected)
	}
}

func TestRelativePathList_RejectsOtherPaths(t *testing.T) {
	for _, path := range []string{"/etc", "../a", ".", "~/a", "*.sh", "a:b"} {
		var list relativePathList
		if err := list.UnmarshalText([]byte(path)); err == nil {
			t.Errorf("%q was accepted", path)
		}
	}
}
