package workspace

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/internal/auth"
)

const testKey = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

var testCaller = &auth.Caller{ID: "key:a", Name: "key:a"}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeKey(t *testing.T, root, key string) {
	t.Helper()
	requireNoError(t, os.WriteFile(filepath.Join(root, keyFile), []byte(key), 0o600))
}

// openCallerDirectory starts as a new server would, and returns the name of testCaller's directory.
func openCallerDirectory(t *testing.T, root string) string {
	t.Helper()
	store, err := OpenStore([]string{root})
	requireNoError(t, err)
	workspace, err := store.OpenWorkspace(testCaller)
	requireNoError(t, err)
	return filepath.Base(filepath.Dir(workspace.Default))
}

func TestCallersKey_AddedWhitespaceKeepsTheDirectory(t *testing.T) {
	root := t.TempDir()
	writeKey(t, root, testKey)
	expected := openCallerDirectory(t, root)
	for _, key := range []string{testKey + "\n", testKey + "\r\n", " " + testKey + "\n\n"} {
		writeKey(t, root, key)
		actual := openCallerDirectory(t, root)
		if actual != expected {
			t.Errorf("key %q opens %s, expected %s", key, actual, expected)
		}
	}
}

func TestCallersKey_DirectoryKeyedWithANewlineStillOpens(t *testing.T) {
	root := t.TempDir()
	expected := buildDirectoryName(testCaller, testKey+"\n")
	requireNoError(t, os.Mkdir(filepath.Join(root, expected), 0o700))
	for _, key := range []string{testKey + "\n", testKey} {
		writeKey(t, root, key)
		actual := openCallerDirectory(t, root)
		if actual != expected {
			t.Errorf("key %q opens %s, expected %s", key, actual, expected)
		}
	}
}

func TestCallersKey_LossIsAStartUpError(t *testing.T) {
	for name, test := range map[string]struct{ key, expectedCause string }{
		"deleted":   {"", "is missing"},
		"emptied":   {"", "is empty"},
		"blank":     {"\n", "is empty"},
		"truncated": {testKey[:10], "has changed"},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			writeKey(t, root, testKey)
			expected := openCallerDirectory(t, root)
			writeKey(t, root, test.key)
			if name == "deleted" {
				requireNoError(t, os.Remove(filepath.Join(root, keyFile)))
			}
			// The second start shows that the first did not install a new key or fingerprint.
			for range 2 {
				_, err := OpenStore([]string{root})
				if err == nil || !strings.Contains(err.Error(), "callers.key "+test.expectedCause) {
					t.Fatalf("expected an error that callers.key %s, got %v", test.expectedCause, err)
				}
			}
			writeKey(t, root, testKey)
			actual := openCallerDirectory(t, root)
			if actual != expected {
				t.Errorf("the restored key opens %s, expected %s", actual, expected)
			}
		})
	}
}

func TestCallersKey_IsRegeneratedWhenNoDirectoryDependsOnIt(t *testing.T) {
	root := t.TempDir()
	previous := openCallerDirectory(t, root)
	requireNoError(t, os.RemoveAll(filepath.Join(root, previous)))
	requireNoError(t, os.Remove(filepath.Join(root, keyFile)))
	first := openCallerDirectory(t, root)
	second := openCallerDirectory(t, root)
	if first == previous || second != first {
		t.Errorf("expected one new directory after %s, got %s and %s", previous, first, second)
	}
}
