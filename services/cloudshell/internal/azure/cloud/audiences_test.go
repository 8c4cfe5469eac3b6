package cloud

import "testing"

func TestLookupAudience_MatchesOnlyKnownHosts(t *testing.T) {
	public, _ := Lookup("public")
	type result struct {
		audience       string
		isCustomerHost bool
	}
	for host, expected := range map[string]result{
		"management.azure.com":         {public.ARMAudience, false},
		"a.vault.azure.net":            {"https://vault.azure.net", true},
		"a.blob.core.windows.net":      {storageAudience, true},
		"a.web.core.windows.net":       {},
		"a.b.vault.azure.net":          {},
		"management.azure.com:8443":    {},
		"management.usgovcloudapi.net": {},
	} {
		audience, isCustomerHost := public.LookupAudience(host)
		if actual := (result{audience, isCustomerHost}); actual != expected {
			t.Errorf("LookupAudience(%q) = %v, expected %v", host, actual, expected)
		}
	}
}

func TestAudienceKey_EqualForBothARMAudiences(t *testing.T) {
	public, _ := Lookup("public")
	if public.AudienceKey("https://Management.azure.com/") != public.AudienceKey(public.ARMAudience) {
		t.Error("the keys differ")
	}
}
