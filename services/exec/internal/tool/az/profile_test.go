//go:build linux

package az

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/azshelter/azshelter/services/exec/internal/tool"
)

// buildProfile returns a profile with a subscription in the tenant "t" for each letter of ids.
func buildProfile(ids string, defaultID rune) []byte {
	var entries []string
	for _, id := range ids {
		entries = append(entries, fmt.Sprintf(`{"id": "%c", "isDefault": %t, "tenantId": "t"}`, id, id == defaultID))
	}
	return []byte(`{"subscriptions": [` + strings.Join(entries, ",") + `]}`)
}

// configureAndCheckDefault sends a profile whose default is ids[0], and checks the resulting default subscription.
func configureAndCheckDefault(t *testing.T, directory, ids, expected string) {
	t.Helper()
	credentials := tool.Credentials{Files: map[string][]byte{profileFile: buildProfile(ids, rune(ids[0]))}}
	if _, err := new(installation).Configure(directory, credentials); err != nil {
		t.Fatal(err)
	}
	content, _ := os.ReadFile(filepath.Join(directory, profileFile))
	_, subscriptions := parseProfile(content)
	actual := ""
	for _, s := range subscriptions {
		if s["isDefault"] == true {
			actual += fmt.Sprint(s["id"])
		}
	}
	if actual != expected || len(subscriptions) < len(ids) {
		t.Errorf("sent %s, expected the default %q in %s", ids, expected, content)
	}
}

// overwriteProfile overwrites the profile in place, as az does.
func overwriteProfile(t *testing.T, directory string, content []byte) {
	if err := os.WriteFile(filepath.Join(directory, profileFile), content, 0o600); err != nil {
		t.Error(err)
	}
}

func TestConfigure_PreservesAnUnlistedDefaultSubscription(t *testing.T) {
	directory := t.TempDir()
	configureAndCheckDefault(t, directory, "t", "t")
	configureAndCheckDefault(t, directory, "ab", "a")
	overwriteProfile(t, directory, buildProfile("ab", 'b'))
	for _, ids := range []string{"ab", "a", "t", "cab"} {
		configureAndCheckDefault(t, directory, ids, "b")
	}
}

func TestConfigure_WaitsForAConcurrentProfileWrite(t *testing.T) {
	directory := t.TempDir()
	configureAndCheckDefault(t, directory, "ab", "a")
	overwriteProfile(t, directory, nil)
	defer time.AfterFunc(profileWriteTimeout/20, func() { overwriteProfile(t, directory, buildProfile("ab", 'b')) }).Stop()
	configureAndCheckDefault(t, directory, "abc", "b")
}

func TestConfigure_SetsNoDefaultAfterTheProfileWasEmptied(t *testing.T) {
	directory := t.TempDir()
	configureAndCheckDefault(t, directory, "ab", "a")
	overwriteProfile(t, directory, []byte(emptyJSON))
	configureAndCheckDefault(t, directory, "ab", "")
	configureAndCheckDefault(t, directory, "abc", "")
	overwriteProfile(t, directory, buildProfile("abc", 'c'))
	configureAndCheckDefault(t, directory, "abc", "c")
}
