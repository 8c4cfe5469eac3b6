package policy

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const localProfile = "profiles: [{name: me, match: {subjects: [local, 'key:*']}}]\n"

func buildPolicyWithKey(hashDigit string) string {
	return localProfile + "apiKeys: [{name: me, sha256: " + strings.Repeat(hashDigit, 64) + "}]"
}

func openSource(t *testing.T, text string) *Source {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	source, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return source
}

func TestSource_AcceptsKeyAfterLastKeyWasRemoved(t *testing.T) {
	source := openSource(t, buildPolicyWithKey("a"))
	for _, text := range []string{localProfile, buildPolicyWithKey("b")} {
		if err := source.reload([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	keys := source.Current().APIKeys
	if len(keys) != 1 || keys[0].SHA256 != strings.Repeat("b", 64) {
		t.Errorf("the keys are %v", keys)
	}
}

func TestSource_RejectsKeyWhenStartedWithoutAuthentication(t *testing.T) {
	source := openSource(t, localProfile)
	if err := source.reload([]byte("profiles: []")); err != nil {
		t.Fatal(err)
	}
	err := source.reload([]byte(buildPolicyWithKey("a")))
	if err == nil || !strings.Contains(err.Error(), "requires a restart") {
		t.Errorf("the listeners would ignore the key, but the error is %v", err)
	}
}

func TestWatch_KeepsLastValidPolicyUntilFileIsFixed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := openSource(t, buildPolicyWithKey("a"))
		go source.Watch(t.Context(), slog.New(slog.DiscardHandler))
		for _, step := range []struct {
			text              string
			expectedHashDigit string
			isStale           bool
		}{
			{"profiles: invalid", "a", true},
			{buildPolicyWithKey("b"), "b", false},
		} {
			if err := os.WriteFile(source.Path, []byte(step.text), 0o600); err != nil {
				t.Fatal(err)
			}
			time.Sleep(3 * pollInterval)
			synctest.Wait()
			hashDigit := source.Current().APIKeys[0].SHA256[:1]
			if hashDigit != step.expectedHashDigit || source.IsStale() != step.isStale {
				t.Errorf("after %q, the key is %s and IsStale is %v", step.text, hashDigit, source.IsStale())
			}
		}
	})
}
