package emulator

import (
	"net/http"
	"slices"
	"strings"
)

var consoleRegions = []string{
	"westus", "eastus", "southcentralus", "northeurope", "westeurope",
	"centralindia", "southeastasia", "usgovvirginia", "usgovarizona",
}

func (a *Azure) buildInitialSettings() object {
	if a.options.NotOnboarded {
		return nil
	}
	settings := object{
		"preferredOsType": "Linux", "preferredShellType": "bash", "preferredLocation": a.cloud.region,
		"networkType": "Default", "sessionType": "Ephemeral", "userSubscription": SubscriptionID, "vnetSettings": object{},
	}
	providers := buildResourceGroupID("rg-production") + "/providers/"
	var storage object
	if a.options.Mounted {
		storage = object{
			"storageAccountResourceId": providers + "Microsoft.Storage/storageAccounts/example",
			"fileShareName":            "cloudshell",
			"diskSizeInGB":             5,
		}
		settings["sessionType"] = "Mounted"
		settings["storageProfile"] = storage
	}
	if a.options.Isolated {
		delete(settings, "storageProfile")
		settings["networkType"] = "Isolated"
		settings["vnetSettings"] = object{
			"networkProfileResourceId": providers + "Microsoft.Network/networkProfiles/example",
			"relayNamespaceResourceId": providers + "Microsoft.Relay/namespaces/example-relay",
			"isolatedStorageProfile":   storage,
			"location":                 a.cloud.region,
		}
	}
	if a.options.NoPreferredShell {
		delete(settings, "preferredShellType")
	}
	return settings
}

func (a *Azure) loadSettings() object {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.settings
}

func (a *Azure) getSettings(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("x-ms-console-required-location", a.cloud.region)
	w.Header().Set("x-ms-console-required-location-code", strings.ToUpper(a.cloud.region))
	if settings := a.loadSettings(); settings != nil {
		writeResponse(w, http.StatusOK, object{"properties": settings})
		return
	}
	writeError(w, http.StatusNotFound, "UserSettingsNotFound", "The user has no Cloud Shell settings in this tenant.")
}

// putSettings replaces all existing settings, as Azure does.
func (a *Azure) putSettings(w http.ResponseWriter, r *http.Request) {
	var body struct{ Properties object }
	if !readJSON(w, r, &body) {
		return
	}
	if name := findInvalidSetting(body.Properties); name != "" {
		writeError(w, http.StatusBadRequest, "InvalidUserSettings", "The property '%s' is missing or invalid.", name)
		return
	}
	status := http.StatusOK
	a.mu.Lock()
	if a.settings == nil {
		status = http.StatusCreated
	}
	a.settings = body.Properties
	a.mu.Unlock()
	writeResponse(w, status, object{"properties": body.Properties})
}

// findInvalidSetting returns the name of a missing or invalid property, or "" if there is none.
func findInvalidSetting(settings object) string {
	getLowerCase := func(name string) string {
		value, _ := settings[name].(string)
		return strings.ToLower(value)
	}
	session := getLowerCase("sessionType")
	switch {
	case getLowerCase("preferredOsType") != "linux":
		return "preferredOsType"
	case !slices.Contains(consoleRegions, getLowerCase("preferredLocation")):
		return "preferredLocation"
	case session != "ephemeral" && session != "mounted":
		return "sessionType"
	case session == "ephemeral" && getLowerCase("userSubscription") != SubscriptionID:
		return "userSubscription"
	case session == "mounted" && getLowerCase("networkType") != "isolated" && settings["storageProfile"] == nil:
		return "storageProfile"
	}
	return ""
}
