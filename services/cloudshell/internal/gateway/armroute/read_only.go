package armroute

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/services/cloudshell/internal/azure/cloud"
	"github.com/azshelter/azshelter/services/cloudshell/internal/gateway"
)

// Fragments of the patterns below.
const (
	anyName       = `[^/]+`
	resourceGroup = `subscriptions/` + anyName + `/resourcegroups/` + anyName
	costScope     = `(subscriptions/` + anyName + `|` + resourceGroup +
		`|providers/microsoft\.management/managementgroups/` + anyName +
		`|providers/microsoft\.billing/billingaccounts/` + anyName + `)`
	apiManagementService = `/providers/microsoft\.apimanagement/service/` + anyName + `/`
	secretSuffix         = `(keys?|secrets?|credentials?|tokens?|passwords?|connectionstrings?|sas|callbackurl)`
)

// These patterns match text in lower case, and a path without empty segments.
var (
	// The query APIs are the only reads that use POST.
	armQueryPattern = regexp.MustCompile(`^(providers/microsoft\.resourcegraph/resources` +
		`|` + costScope + `/providers/microsoft\.costmanagement/(query|forecast)` +
		`|` + resourceGroup + `/providers/microsoft\.operationalinsights/workspaces/` + anyName + `/(api/)?query)$`)
	logQueryPattern = regexp.MustCompile(`^v1/workspaces/` + anyName + `/query$`)

	// By convention a secret requires a POST, but some providers return one to a GET: a VPN's sharedKey,
	// a function app's masterKey, and a web app's files under hostruntime.
	secretTypePattern = regexp.MustCompile(secretSuffix + `$|^(list|publishxml|hostruntime|agentregistrationinformation` +
		`|authorizations|consoles|accessprofiles)$`)
	// A path whose segments do not alternate between type and name may have an action at a name's index.
	secretActionPattern = regexp.MustCompile(`^(list|get|regenerate)[a-z]*` + secretSuffix + `$`)
	// A web app's process resource has its environment variables and a memory dump. The list of processes has neither.
	webAppDiagnosticsPattern = regexp.MustCompile(`/providers/microsoft\.web/sites/` + anyName +
		`(/(slots|instances)/` + anyName + `)*/(extensions(/|$)|processes\.*/)`)
	secretPathPattern = regexp.MustCompile(`^providers/microsoft\.web/sourcecontrols(/|$)` +
		`|` + apiManagementService + `tenant/(git)?access(/|$)`)
	apiManagementPattern = regexp.MustCompile(apiManagementService)
	secretExpandPattern  = regexp.MustCompile(`(?s)\$expand\s*=.*` + secretSuffix + `\b`)

	// Servers parse these characters differently, so the authorized path might not be the one that is served.
	ambiguousPathPattern = regexp.MustCompile(`[\x00-\x1f\x7f\\%;?#]|(^|/)\.+(/|$)| (/|$)`)
)

// nonSecretTypes are the exceptions to secretTypePattern.
var nonSecretTypes = []string{"sshpublickeys", "federatedidentitycredentials"}

// readOnlyHeaders are forwarded for a read-only session. A server might interpret another header as an override
// of the method or the path.
var readOnlyHeaders = []string{
	"Accept", "Accept-Language", "Content-Type", "If-Match", "If-None-Match", "Prefer", "User-Agent",
	"Clienttype", "Commandname", "Parametersetname", "X-Ms-Client-Request-Id", "X-Ms-Continuation",
}

// The results of checkReadOnly. Each completes the sentence "Access is read-only and ...".
var (
	errHostNotReadable  = errors.New("that covers only Resource Manager and log queries")
	errAmbiguousPath    = errors.New("its path could be parsed in more than one way")
	errMethodOverride   = errors.New("a header requests another method")
	errWriteMethod      = errors.New("such a request can change something or fetch a secret")
	errSecretPath       = errors.New("it could return a secret")
	errOldAPIManagement = errors.New("API Management returns secrets to an api-version before 2019-12-01")
)

// checkReadOnly returns nil if request neither changes anything nor fetches a secret.
func checkReadOnly(azureCloud cloud.Cloud, request *http.Request) error {
	// az itself sends doubled slashes, which Resource Manager ignores.
	segments := strings.FieldsFunc(strings.ToLower(request.URL.Path), func(r rune) bool { return r == '/' })
	path := strings.Join(segments, "/")
	host := gateway.NormalizeHost(request)
	isARM := host == azureCloud.ARMHost
	isLogAnalytics := host == azureCloud.LogAnalyticsHost
	isGet := gateway.IsGetOrHead(request)
	isPost := request.Method == http.MethodPost
	switch {
	case !isARM && !isLogAnalytics:
		return errHostNotReadable
	case ambiguousPathPattern.MatchString(path) || strings.Contains(strings.ToLower(request.URL.RawPath), "%2f"):
		return errAmbiguousPath
	case hasMethodOverride(request.Header):
		return errMethodOverride
	case isLogAnalytics && (isGet || isPost) && logQueryPattern.MatchString(path):
		return nil
	case isARM && isPost && armQueryPattern.MatchString(path):
		return nil
	case !isARM || !isGet:
		return errWriteMethod
	case hasSecretSegment(segments), webAppDiagnosticsPattern.MatchString(path), secretPathPattern.MatchString(path),
		hasSecretExpand(request.URL.RawQuery):
		return errSecretPath
	case apiManagementPattern.MatchString(path) && hasAPIVersionBefore(request.URL.RawQuery, "2019-12-01"):
		return errOldAPIManagement
	}
	return nil
}

// hasSecretSegment matches types only at even indexes, so that a resource group may be named "secrets".
func hasSecretSegment(segments []string) bool {
	for i, segment := range segments {
		segment = strings.TrimRight(segment, ".")
		isSecretType := i%2 == 0 && secretTypePattern.MatchString(segment) && !slices.Contains(nonSecretTypes, segment)
		if isSecretType || secretActionPattern.MatchString(segment) {
			return true
		}
	}
	return false
}

// hasSecretExpand also returns true if rawQuery is malformed.
func hasSecretExpand(rawQuery string) bool {
	for parameter := range strings.SplitSeq(rawQuery, "&") {
		unescaped, err := url.QueryUnescape(parameter)
		if err != nil || secretExpandPattern.MatchString(strings.ToLower(unescaped)) {
			return true
		}
	}
	return false
}

func hasAPIVersionBefore(rawQuery, date string) bool {
	for parameter := range strings.SplitSeq(rawQuery, "&") {
		unescaped, _ := url.QueryUnescape(parameter) // hasSecretExpand has already matched a malformed query.
		name, version, _ := strings.Cut(unescaped, "=")
		if strings.EqualFold(strings.TrimSpace(name), "api-version") && version < date {
			return true
		}
	}
	return false
}

func hasMethodOverride(header http.Header) bool {
	for name := range header {
		if strings.Contains(strings.ToLower(name), "method") {
			return true
		}
	}
	return false
}
