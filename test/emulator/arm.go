package emulator

import (
	"crypto/rand"
	"net/http"
	"path"
	"strings"
)

var (
	portalVersions   = []string{"2018-10-01", "2020-04-01-preview", "2023-02-01-preview", "2025-09-01-preview"}
	resourceVersions = []string{"2019-11-01", "2021-04-01", "2022-09-01", "2022-12-01", "2024-11-01"}
)

// newARMHandler serves Resource Manager. ARM paths are case-insensitive, so the patterns are in lower case.
func (a *Azure) newARMHandler() http.HandlerFunc {
	mux := http.NewServeMux()
	registerPortalRoute := func(method, route string, handler http.HandlerFunc) {
		mux.HandleFunc(method+" /providers/microsoft.portal"+route, func(w http.ResponseWriter, r *http.Request) {
			if _, ok := a.authorizeCloudShell(w, r); ok && checkVersion(w, r, "api-version", portalVersions...) {
				handler(w, r)
			}
		})
	}
	registerPortalRoute("GET", "/usersettings/cloudconsole", a.getSettings)
	registerPortalRoute("PUT", "/usersettings/cloudconsole", a.putSettings)
	registerPortalRoute("GET", "/consoles/default", a.getConsole)
	registerPortalRoute("PUT", "/consoles/default", a.putConsole)
	registerPortalRoute("DELETE", "/consoles/default", a.deleteConsole)
	registerPortalRoute("POST", "/consoles/default/keepalive", a.keepConsoleAlive)

	registerResourceRoute := func(pattern string, handler http.HandlerFunc) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			_, ok := a.authenticate(w, r, a.cloud.coreAudience)
			if !ok || !checkVersion(w, r, "api-version", resourceVersions...) {
				return
			}
			id := r.PathValue("id")
			switch {
			case id == "" || id == SubscriptionID:
				handler(w, r)
			case id == OtherSubscriptionID && a.options.SecondSubscription && r.Method == http.MethodGet:
				writeResponse(w, http.StatusOK, object{"value": []object{}})
			default:
				writeError(w, http.StatusNotFound, "SubscriptionNotFound", "Subscription '%s' was not found.", id)
			}
		})
	}
	registerResourceRoute("GET /tenants", newStaticHandler(buildTenantList()))
	registerResourceRoute("GET /subscriptions", a.listSubscriptions)
	registerResourceRoute("GET /subscriptions/{id}", newStaticHandler(buildSubscription(SubscriptionID, subscriptionName)))
	registerResourceRoute("GET /subscriptions/{id}/providers/microsoft.cloudshell", a.getProvider)
	registerResourceRoute("POST /subscriptions/{id}/providers/microsoft.cloudshell/register", a.registerProvider)
	for pattern, handler := range a.resources.buildRoutes() {
		registerResourceRoute(pattern, handler)
	}
	registerResourcesWithSecrets(registerResourceRoute)
	mux.HandleFunc("/", writeNotFound)

	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("x-ms-routing-request-id", strings.ToUpper(a.cloud.region)+":"+rand.Text())
		r = r.Clone(r.Context())
		r.URL.Path = path.Clean(strings.ToLower(r.URL.Path)) // az sends some paths with double slashes
		mux.ServeHTTP(w, r)
	}
}

func buildTenantList() object {
	return object{"value": []object{{"id": "/tenants/" + TenantID, "tenantId": TenantID}}}
}

func buildSubscription(id, name string) object {
	return object{
		"id": "/subscriptions/" + id, "subscriptionId": id, "tenantId": TenantID, "displayName": name, "state": "Enabled",
	}
}

func (a *Azure) listSubscriptions(w http.ResponseWriter, r *http.Request) {
	subscriptions := []object{buildSubscription(SubscriptionID, subscriptionName)}
	if a.options.SecondSubscription {
		subscriptions = append(subscriptions, buildSubscription(OtherSubscriptionID, "Other subscription"))
	}
	a.resources.writePage(w, r, subscriptions)
}

func buildResourceGroupID(name string) string {
	return "/subscriptions/" + SubscriptionID + "/resourceGroups/" + name
}

func (a *Azure) getProvider(w http.ResponseWriter, _ *http.Request) {
	state := "NotRegistered"
	if a.isProviderRegistered.Load() {
		state = "Registered"
	}
	writeResponse(w, http.StatusOK, object{"namespace": "Microsoft.CloudShell", "registrationState": state})
}

func (a *Azure) registerProvider(w http.ResponseWriter, r *http.Request) {
	a.isProviderRegistered.Store(true)
	a.getProvider(w, r)
}
