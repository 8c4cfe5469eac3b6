package emulator

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// The resource ID and the access key of the subscription's storage account.
const (
	StorageAccountID = "/subscriptions/" + SubscriptionID +
		"/resourceGroups/rg-production/providers/Microsoft.Storage/storageAccounts/example"
	StorageKey = "emulated-storage-key"
)

// resourceStore contains the subscription's resources. All users share it.
type resourceStore struct {
	region   string
	pageSize int

	mu     sync.Mutex // guards groups
	groups map[string]object
}

func newResourceStore(region string, pageSize int) *resourceStore {
	s := &resourceStore{region: region, pageSize: pageSize, groups: map[string]object{}}
	s.addGroup("rg-production")
	s.addGroup("rg-staging")
	return s
}

// buildRoutes returns the store's handlers, keyed by ServeMux patterns with lower-case paths.
func (s *resourceStore) buildRoutes() map[string]http.HandlerFunc {
	const group = "/subscriptions/{id}/resourcegroups/{group}"
	const storageProvider = "/subscriptions/{id}/providers/microsoft.storage"
	account := strings.ToLower(strings.Replace(StorageAccountID, SubscriptionID, "{id}", 1))
	listAccounts := func(w http.ResponseWriter, r *http.Request) { s.writePage(w, r, []object{s.buildStorageAccount()}) }
	keys := object{"keys": []object{{"keyName": "key1", "value": StorageKey, "permissions": "FULL"}}}
	provider := object{"namespace": "Microsoft.Storage", "resourceTypes": []object{
		{"resourceType": "storageAccounts", "apiVersions": []string{"2099-01-01-preview", "2022-09-01", "2021-04-01"}},
	}}
	queryResult := object{"totalRecords": 1, "count": 1, "data": []object{s.buildStorageAccount()}}
	return map[string]http.HandlerFunc{
		"GET /subscriptions/{id}/resourcegroups":            s.listGroups,
		"GET " + group:                                      s.getGroup,
		"PUT " + group:                                      s.putGroup,
		"DELETE " + group:                                   s.deleteGroup,
		"GET /subscriptions/{id}/resources":                 listAccounts,
		"GET " + account:                                    newStaticHandler(s.buildStorageAccount()),
		"POST " + account + "/listkeys":                     newStaticHandler(keys),
		"GET " + storageProvider + "/storageaccounts":       listAccounts,
		"GET " + storageProvider:                            newStaticHandler(provider),
		"POST /providers/microsoft.resourcegraph/resources": newStaticHandler(queryResult),
	}
}

func newStaticHandler(body object) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { writeResponse(w, http.StatusOK, body) }
}

func (s *resourceStore) buildStorageAccount() object {
	return object{
		"id": StorageAccountID, "name": "example", "location": s.region,
		"type": "Microsoft.Storage/storageAccounts", "kind": "StorageV2",
	}
}

func (s *resourceStore) addGroup(name string) object {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.groups[name] = object{
		"id": buildResourceGroupID(name), "name": name, "location": s.region,
		"type": "Microsoft.Resources/resourceGroups", "properties": object{"provisioningState": "Succeeded"},
	}
	return s.groups[name]
}

func (s *resourceStore) listGroups(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var groups []object
	for _, name := range slices.Sorted(maps.Keys(s.groups)) {
		groups = append(groups, s.groups[name])
	}
	s.writePage(w, r, groups)
}

func (s *resourceStore) getGroup(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if group := s.groups[r.PathValue("group")]; group != nil {
		writeResponse(w, http.StatusOK, group)
		return
	}
	writeError(w, http.StatusNotFound, "ResourceGroupNotFound",
		"Resource group '%s' could not be found.", r.PathValue("group"))
}

func (s *resourceStore) putGroup(w http.ResponseWriter, r *http.Request) {
	if readJSON(w, r, &object{}) {
		writeResponse(w, http.StatusCreated, s.addGroup(r.PathValue("group")))
	}
}

func (s *resourceStore) deleteGroup(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.groups, r.PathValue("group"))
	w.WriteHeader(http.StatusOK)
}

func (s *resourceStore) writePage(w http.ResponseWriter, r *http.Request, items []object) {
	query := r.URL.Query()
	skipped, _ := strconv.ParseUint(query.Get("$skiptoken"), 10, 16)
	items = items[min(int(skipped), len(items)):]
	page := object{"value": items[:min(s.pageSize, len(items))]}
	if len(items) > s.pageSize {
		query.Set("$skiptoken", strconv.Itoa(int(skipped)+s.pageSize))
		page["nextLink"] = "https://" + r.Host + r.URL.Path + "?" + query.Encode()
	}
	writeResponse(w, http.StatusOK, page)
}
