package arm

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/textlimit"
	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

const (
	subscriptionsAPIVersion = "2022-12-01"
	resourcesAPIVersion     = "2021-04-01"
)

// splitID returns the segments of id in lower case. They alternate between a type and a name, and a collection
// has no final name.
func splitID(id string) []string {
	return strings.FieldsFunc(strings.ToLower(id), func(r rune) bool { return r == '/' })
}

// isLargeCollection reports whether id lists resource groups, or the resources of a subscription or a group.
func isLargeCollection(id string) bool {
	segments := splitID(id)
	last := segments[len(segments)-1]
	return len(segments)%2 == 1 && len(segments) <= 5 && (last == "resourcegroups" || last == "resources")
}

// findAPIVersion reads the resource provider of id, because each resource type has its own API versions.
func (r Reader) findAPIVersion(ctx context.Context, id string) (string, error) {
	segments := splitID(id)
	namespace, resourceType := parseResourceType(segments)
	if resourceType == "" {
		if len(segments) <= 2 && segments[0] != "providers" || segments[len(segments)-1] == "locations" {
			return subscriptionsAPIVersion, nil
		}
		return resourcesAPIVersion, nil
	}

	scope := ""
	if segments[0] == "subscriptions" {
		scope = "/subscriptions/" + segments[1]
	}
	page, err := r.Read(ctx, scope+"/providers/"+namespace, resourcesAPIVersion, "")
	if err != nil {
		return "", err
	}
	var provider struct {
		ResourceTypes []struct {
			ResourceType string
			APIVersions  []string
		}
	}
	_ = json.Unmarshal(page.JSON, &provider)
	// Providers omit many child types, which have the API versions of their parent.
	for candidate := resourceType; candidate != "."; candidate = path.Dir(candidate) {
		for _, listed := range provider.ResourceTypes {
			if strings.EqualFold(listed.ResourceType, candidate) && len(listed.APIVersions) > 0 {
				return selectAPIVersion(listed.APIVersions), nil
			}
		}
	}
	return "", errcode.ResourceNotFound.Rejectf("%s lists no resource type %q. Check the id, or name an api-version.",
		textlimit.Excerpt(namespace), textlimit.Excerpt(resourceType))
}

// parseResourceType returns the last provider namespace in segments, and the type below it, such as "sites/slots".
func parseResourceType(segments []string) (namespace, resourceType string) {
	for pair := range slices.Chunk(segments, 2) {
		if pair[0] == "providers" && len(pair) == 2 {
			namespace = pair[1]
			resourceType = ""
		} else if namespace != "" {
			resourceType = path.Join(resourceType, pair[0])
		}
	}
	return namespace, resourceType
}

// selectAPIVersion returns the newest stable version, or the newest preview if there is none.
func selectAPIVersion(versions []string) string {
	isPreview := func(version string) bool { return len(version) > len("2006-01-02") }
	stable := slices.DeleteFunc(slices.Clone(versions), isPreview)
	if len(stable) == 0 {
		return slices.Max(versions)
	}
	return slices.Max(stable)
}
