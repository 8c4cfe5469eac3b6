// Package policy defines which callers can authenticate and what each may do. Every service reads the same file and
// enforces it independently.
//
// policy.schema.json is the only definition of the format: editors and [Parse] both use it. A new key needs an entry
// there and a struct field. A [Policy] is immutable after parsing; a [Source] replaces it when the file changes.
package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/azshelter/azshelter/internal/auth"
)

// Policy is a parsed policy file, or a single profile built from flags.
type Policy struct {
	Issuers  []auth.Issuer `yaml:"issuers"`
	APIKeys  []auth.APIKey `yaml:"apiKeys"`
	Profiles []*Profile    `yaml:"profiles"`

	// profileIndexes maps each role and subject to the index of the first profile that matches it.
	profileIndexes    map[matchEntry]int
	ignoredEntriesErr error
}

// CheckIgnoredEntries returns a line "name:LINE: cause" for each entry that can have no effect. The services load
// such a policy, since the rest of it works.
func (p *Policy) CheckIgnoredEntries() error { return p.ignoredEntriesErr }

type matchEntry struct {
	isRole bool
	name   string
}

// NewLocalUserPolicy returns a policy that gives profile to [auth.Local].
func NewLocalUserPolicy(profile Profile) *Policy {
	profile.Name = "default"
	profile.Match = Match{Subjects: []string{auth.Local.Name}}
	p := &Policy{Profiles: []*Profile{&profile}}
	p.buildIndex()
	return p
}

func (p *Policy) buildIndex() {
	p.profileIndexes = map[matchEntry]int{}
	for i, profile := range slices.Backward(p.Profiles) {
		for _, role := range profile.Match.Roles {
			p.profileIndexes[matchEntry{isRole: true, name: role}] = i
		}
		for _, subject := range profile.Match.Subjects {
			p.profileIndexes[matchEntry{name: subject}] = i
		}
	}
}

// MatchProfile returns the first profile that matches caller, or nil, and the role or subject that matched.
func (p *Policy) MatchProfile(caller *auth.Caller) (profile *Profile, matched string) {
	firstIndex := len(p.Profiles)
	checkEntry := func(candidate matchEntry) {
		if i, found := p.profileIndexes[candidate]; found && i < firstIndex {
			firstIndex = i
			profile = p.Profiles[i]
			matched = candidate.name
		}
	}
	checkEntry(matchEntry{name: caller.Name})
	checkEntry(matchEntry{name: caller.Issuer() + ":*"})
	for _, role := range caller.Roles {
		checkEntry(matchEntry{isRole: true, name: role})
	}
	return profile, matched
}

// ParseCaller returns the caller that a token with this name and these roles would authenticate.
func (p *Policy) ParseCaller(name string, roles []string) (*auth.Caller, error) {
	caller := &auth.Caller{Name: name}
	issuerIndex := slices.IndexFunc(p.Issuers, func(issuer auth.Issuer) bool { return issuer.Name == caller.Issuer() })
	isKey := slices.ContainsFunc(p.APIKeys, func(key auth.APIKey) bool { return name == auth.KeyIssuer+":"+key.Name })
	switch {
	case (isKey || name == auth.Local.Name) && len(roles) > 0:
		return nil, fmt.Errorf("%s has no JWT, and so no roles", name)
	case isKey || name == auth.Local.Name:
		return caller, nil
	case issuerIndex < 0 || name == caller.Issuer():
		return nil, fmt.Errorf("no caller can authenticate as %q: it is not local, "+
			"key:NAME of a listed key, or ISSUER:SUBJECT of a listed issuer", name)
	}
	prefix := caller.Issuer() + ":"
	if p.Issuers[issuerIndex].Tenant() != "" {
		caller.Name = prefix + strings.ToLower(strings.TrimPrefix(name, prefix))
	}
	for _, role := range roles {
		caller.Roles = append(caller.Roles, prefix+strings.TrimPrefix(role, prefix))
	}
	return caller, nil
}

// RequiresAuth reports whether listeners must require a token. A policy that matches no caller requires one too,
// so that it denies all access instead of allowing it.
func (p *Policy) RequiresAuth() bool {
	localProfile, _ := p.MatchProfile(auth.Local)
	return len(p.Issuers)+len(p.APIKeys) > 0 || localProfile == nil
}
