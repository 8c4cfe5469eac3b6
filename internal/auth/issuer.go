package auth

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Issuer is a policy's entry for an OpenID Connect issuer.
type Issuer struct {
	Name     string `yaml:"name"`
	URL      string `yaml:"url"`
	Audience string `yaml:"audience"`
	// Scopes are only advertised to clients. Authorization uses roles and subjects.
	Scopes []string `yaml:"scopes"`
	// JWKS is a static JSON Web Key Set, for an issuer whose keys cannot be fetched.
	JWKS string `yaml:"jwks"`
}

const (
	guidExpression = `[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}`

	entraV1Origin = "https://sts.windows.net"
	entraV2Origin = "https://login.microsoftonline.com"
)

var (
	guidPattern = regexp.MustCompile(`^` + guidExpression + `$`)
	// The groups are the origin and tenant of a version 2 URL, and the tenant of a version 1 URL.
	entraURLPattern = regexp.MustCompile(
		`^(?:(https?://[^/]+)/(` + guidExpression + `)/v2\.0|https://sts\.windows\.net/(` + guidExpression + `))/?$`)
)

// IsGUID reports whether text has the format of an Entra ID object, client or tenant ID.
func IsGUID(text string) bool { return guidPattern.MatchString(text) }

// Tenant returns the tenant ID if the issuer is Entra ID in any cloud, and "" otherwise.
func (i Issuer) Tenant() string {
	_, tenant := i.parseEntraURL()
	return tenant
}

func (i Issuer) parseEntraURL() (origin, tenant string) {
	match := entraURLPattern.FindStringSubmatch(i.URL)
	switch {
	case match == nil:
		return "", ""
	case match[1] == "":
		return entraV2Origin, strings.ToLower(match[3])
	default:
		return match[1], strings.ToLower(match[2])
	}
}

// IssuerURLs returns the accepted values of the iss claim. The first is the authorization server that clients use.
// Entra ID has two: the API's app registration selects the token version, and one key set signs both versions.
func (i Issuer) IssuerURLs() []string {
	if origin, tenant := i.parseEntraURL(); tenant != "" {
		return []string{origin + "/" + tenant + "/v2.0", entraV1Origin + "/" + tenant + "/"}
	}
	return []string{i.URL}
}

// listAudiences returns the accepted values of the aud claim. In an Entra ID version 1 token, aud is whichever
// application ID URI the client requested.
func (i Issuer) listAudiences() []string {
	if i.Tenant() == "" {
		return []string{i.Audience}
	}
	clientID := strings.TrimPrefix(i.Audience, "api://")
	if IsGUID(clientID) {
		clientID = strings.ToLower(clientID)
	}
	audiences := []string{clientID, "api://" + clientID}
	for _, scope := range i.Scopes {
		if resource, _, found := strings.CutLast(scope, "/"); found && len(resource) > len("https://") {
			audiences = append(audiences, resource)
		}
	}
	return audiences
}

// AdvertisedScopes returns the scopes that clients should request.
func (i Issuer) AdvertisedScopes() []string {
	if len(i.Scopes) > 0 {
		return i.Scopes
	}
	if i.Tenant() != "" {
		return []string{"api://" + i.listAudiences()[0] + "/.default"}
	}
	return nil
}

// Overlaps reports whether one token could match both i and other.
func (i Issuer) Overlaps(other Issuer) bool {
	return hasCommonElement(i.IssuerURLs(), other.IssuerURLs()) && hasCommonElement(i.listAudiences(), other.listAudiences())
}

func hasCommonElement(a, b []string) bool {
	return slices.ContainsFunc(a, func(element string) bool { return slices.Contains(b, element) })
}

// Validate returns an error if the entry cannot authenticate any caller, or cannot do so securely.
func (i Issuer) Validate() error {
	hasEntraHost := strings.Contains(i.URL, "//login.microsoftonline.") || strings.HasPrefix(i.URL, entraV1Origin)
	switch {
	case !isSecureURL(i.URL):
		return errors.New("the url must begin with https://")
	case hasEntraHost && i.Tenant() == "":
		return fmt.Errorf("the url must be %s/TENANT_ID/v2.0, with the ID of one tenant", entraV2Origin)
	case i.JWKS != "":
		_, err := parseJWKS([]byte(i.JWKS))
		return err
	}
	return nil
}
