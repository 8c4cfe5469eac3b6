package az

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"time"
)

const (
	profileFile   = "azureProfile.json"
	byteOrderMark = "\ufeff"
	// profileWriteTimeout is how long to wait for a running az to finish writing profileFile.
	profileWriteTimeout = 2 * time.Second
	profilePollInterval = 20 * time.Millisecond
)

type subscription = map[string]any

// updateProfile replaces profileFile with newContent if it is outdated or invalid, and preserves its default
// subscription. az rewrites the file in place, and may be doing so concurrently.
func updateProfile(root *os.Root, newContent []byte, isOutdated bool) error {
	file, err := openNonblocking(root, profileFile)
	if err != nil {
		return replaceFile(root, profileFile, preserveDefaultSubscription(nil, newContent))
	}
	defer file.Close()
	oldContent := readUntilValidJSON(file)
	if _, subscriptions := parseProfile(oldContent); len(subscriptions) > 0 && !isOutdated {
		return nil
	}
	err = replaceFile(root, profileFile, preserveDefaultSubscription(oldContent, newContent))
	if err != nil || bytes.Equal(readFromStart(file), oldContent) {
		return err
	}
	// az has written to the replaced file since it was read.
	return replaceFile(root, profileFile, preserveDefaultSubscription(readUntilValidJSON(file), newContent))
}

// readUntilValidJSON returns the content of file once it is valid JSON, or after profileWriteTimeout.
func readUntilValidJSON(file *os.File) []byte {
	deadline := time.Now().Add(profileWriteTimeout)
	for {
		content := readFromStart(file)
		if json.Valid(bytes.TrimPrefix(content, []byte(byteOrderMark))) || time.Now().After(deadline) {
			return content
		}
		time.Sleep(profilePollInterval)
	}
}

// preserveDefaultSubscription returns newContent with the default subscription of oldContent, even if newContent does
// not list it. If oldContent has no default, neither has the result, and az asks for "az account set". Any other
// default would send a command to a subscription that the caller did not select.
func preserveDefaultSubscription(oldContent, newContent []byte) []byte {
	profile, subscriptions := parseProfile(newContent)
	if len(subscriptions) == 0 {
		return newContent
	}
	_, oldSubscriptions := parseProfile(oldContent)
	if len(oldSubscriptions) == 1 && isTenantPlaceholder(oldSubscriptions[0]) {
		return newContent // There was no subscription to select.
	}
	var selected subscription
	if i := slices.IndexFunc(oldSubscriptions, func(s subscription) bool { return s["isDefault"] == true }); i >= 0 {
		selected = oldSubscriptions[i]
	}
	id, _ := selected["id"].(string)
	if id != "" && !slices.ContainsFunc(subscriptions, func(s subscription) bool { return s["id"] == id }) {
		// With the current identity, az sends the request and Azure decides whether it is allowed.
		selected["user"] = subscriptions[0]["user"]
		selected["tenantId"] = subscriptions[0]["tenantId"]
		subscriptions = append(subscriptions, selected)
	}
	for _, s := range subscriptions {
		s["isDefault"] = s["id"] == id
	}
	profile["subscriptions"] = subscriptions
	merged, _ := json.Marshal(profile)
	return merged
}

// isTenantPlaceholder reports whether s is the entry that represents an identity without subscriptions.
func isTenantPlaceholder(s subscription) bool {
	id, _ := s["id"].(string)
	return s["tenantId"] == id
}

// parseProfile returns the JSON object in content, and the objects in its "subscriptions" array.
func parseProfile(content []byte) (profile map[string]any, subscriptions []subscription) {
	_ = json.Unmarshal(bytes.TrimPrefix(content, []byte(byteOrderMark)), &profile)
	elements, _ := profile["subscriptions"].([]any)
	for _, element := range elements {
		if s, ok := element.(subscription); ok {
			subscriptions = append(subscriptions, s)
		}
	}
	return profile, subscriptions
}
