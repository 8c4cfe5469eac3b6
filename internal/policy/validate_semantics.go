package policy

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/azshelter/azshelter/internal/auth"
)

// validateSemantics reports what the schema cannot: entries that contradict each other or can never apply.
// It also converts case-insensitive values to lower case.
func (p *Policy) validateSemantics(root *yaml.Node, errs *errorList) {
	issuersByName := p.validateIssuers(root, errs)
	p.validateAPIKeys(root, errs)
	profileNames := map[string]bool{}
	profileNamesBySubject := map[string]string{}
	for i, profile := range p.Profiles {
		node := findNode(root, "profiles", i)
		matchNode := findNode(node, "match")
		if profileNames[profile.Name] {
			errs.add(node, "there are two profiles named %q", profile.Name)
		}
		profileNames[profile.Name] = true
		profile.Match.validateEntries(matchNode, issuersByName, errs)
		profile.Azure = AzureAccess(strings.ToLower(string(profile.Azure)))
		profile.AzureIdentity = strings.ToLower(profile.AzureIdentity)
		profile.validateCommands(node, errs)
		profile.validateReadPaths(node, errs)
		for _, entry := range slices.Concat(profile.Match.Roles, profile.Match.Subjects) {
			issuerName, _, _ := strings.Cut(entry, ":")
			if earlier := profileNamesBySubject[issuerName+":*"]; earlier != "" {
				errs.add(matchNode, "%q can never match, since the earlier profile %q matches %s:*", entry, earlier, issuerName)
			}
		}
		for _, subject := range profile.Match.Subjects {
			profileNamesBySubject[subject] = profile.Name
		}
	}
}

func (p *Policy) validateIssuers(root *yaml.Node, errs *errorList) (issuersByName map[string]auth.Issuer) {
	issuersByName = map[string]auth.Issuer{}
	for i, issuer := range p.Issuers {
		node := findNode(root, "issuers", i)
		_, isDuplicate := issuersByName[issuer.Name]
		if isDuplicate || issuer.Name == auth.KeyIssuer || issuer.Name == auth.Local.Name {
			errs.add(node, "the issuer name %q is reserved or already in use", issuer.Name)
		}
		if err := issuer.Validate(); err != nil {
			errs.add(node, "issuer %q: %v", issuer.Name, err)
		} else if slices.ContainsFunc(p.Issuers[:i], issuer.Overlaps) {
			errs.add(node, "issuer %q accepts the same tokens as an earlier one", issuer.Name)
		}
		issuersByName[issuer.Name] = issuer
	}
	return issuersByName
}

func (p *Policy) validateAPIKeys(root *yaml.Node, errs *errorList) {
	hashes := map[string]bool{}
	for i := range p.APIKeys {
		key := &p.APIKeys[i]
		key.SHA256 = strings.ToLower(key.SHA256)
		key.AzureUser = strings.ToLower(key.AzureUser)
		if hashes[key.SHA256] {
			errs.add(findNode(root, "apiKeys", i), "key %q has the same hash as an earlier one", key.Name)
		}
		hashes[key.SHA256] = true
	}
}

func (m Match) validateEntries(matchNode *yaml.Node, issuersByName map[string]auth.Issuer, errs *errorList) {
	if len(m.Roles)+len(m.Subjects) == 0 {
		errs.add(matchNode, "the match is empty: give it roles or subjects")
	}
	for i, role := range m.Roles {
		node := findNode(matchNode, "roles", i)
		issuerName, _, _ := strings.Cut(role, ":")
		if issuersByName[issuerName].Name == "" {
			errs.add(node, "the role %q does not begin with an issuer's name", role)
		} else if strings.Contains(role, "*") {
			errs.add(node, "the role %q cannot contain a *: to match all callers, use the subject %s:*", role, issuerName)
		}
	}
	// A subject may name a key that apiKeys does not list, so that revoking a key needs only one edit.
	for i, subject := range m.Subjects {
		node := findNode(matchNode, "subjects", i)
		issuerName, subjectID, _ := strings.Cut(subject, ":")
		issuer := issuersByName[issuerName]
		switch {
		case issuer.Name == "" && issuerName != auth.KeyIssuer && subject != auth.Local.Name:
			errs.add(node, "the subject %q does not begin with an issuer's name or with key", subject)
		case strings.Contains(subjectID, "*") && subjectID != "*":
			errs.add(node, "in the subject %q, * can only replace the whole subject, as in %s:*", subject, issuerName)
		case issuer.Tenant() != "":
			m.Subjects[i] = issuerName + ":" + strings.ToLower(subjectID)
			if subjectID != "*" && !auth.IsGUID(subjectID) {
				errs.add(node, "the subject %q must be an object ID, since a name can be reassigned", subject)
			}
		}
	}
}

func (p *Profile) validateCommands(profileNode *yaml.Node, errs *errorList) {
	names := map[string]bool{}
	for i, command := range p.Commands {
		node := findNode(profileNode, "commands", i)
		if names[command.Name] {
			errs.add(node, "%q is listed twice: put its rules in one entry", command.Name)
		}
		names[command.Name] = true
		if strings.Contains(command.Name, "*") {
			errs.add(node, "%q is not a program name: list each program", command.Name)
		} else if path.Base(command.Name) == "az" && len(command.Allow) > 0 && p.Azure.IsEnabled() {
			errs.add(node, "argument rules on az would not apply to the Azure tools, which use the profile's azure key")
		}
		for j, prefix := range command.Allow {
			prefixNode := findNode(node, "allow", j)
			if prefix[0] == command.Name || slices.Contains(prefix, "*") {
				errs.add(prefixNode, "give only the arguments that follow %s, without its name or a *", command.Name)
			} else if strings.Contains(prefix[0], " ") {
				errs.add(prefixNode, "%q would be one argument: separate the arguments with commas", prefix[0])
			}
		}
	}
}

func (p *Profile) validateReadPaths(profileNode *yaml.Node, errs *errorList) {
	for i, directory := range p.ReadPaths {
		node := findNode(profileNode, "readPaths", i)
		// path.IsAbs is needed because a policy for Linux pods may be validated on Windows.
		if !path.IsAbs(directory) && !filepath.IsAbs(directory) && !strings.HasPrefix(directory, "~") {
			errs.add(node, "the read path %q must be absolute", directory)
		} else if strings.Contains(directory, "*") {
			errs.add(node, "the read path %q must be one directory, without a *", directory)
		}
	}
}

// findIgnoredReadPaths reports the read paths that exec never grants to an authenticated caller, on any machine.
func (p *Policy) findIgnoredReadPaths(root *yaml.Node, errs *errorList) {
	isAuthenticated := func(subject string) bool { return subject != auth.Local.Name }
	for i, profile := range p.Profiles {
		if len(profile.Match.Roles) == 0 && !slices.ContainsFunc(profile.Match.Subjects, isAuthenticated) {
			continue
		}
		for j, readPath := range profile.ReadPaths {
			cleaned := path.Clean(readPath)
			if cleaned == "/" || cleaned == "/proc" {
				errs.add(findNode(root, "profiles", i, "readPaths", j),
					"the read path %q would expose other callers' processes, so it is allowed only in a profile "+
						"whose only subject is local", readPath)
			}
		}
	}
}
