package policy_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/azshelter/azshelter/internal/policy"
)

var examplePolicy = `issuers:
  - name: entra
    url: https://login.microsoftonline.com/11111111-1111-1111-1111-111111111111/v2.0
    audience: 22222222-2222-2222-2222-222222222222
  - {name: cluster, url: "https://cluster.example.com", audience: azshelter}
apiKeys:
  - name: ci
    sha256: ` + strings.Repeat("0", 64) + `
profiles:
  - name: sre
    match: {roles: ["entra:sre"], subjects: ["key:ci"]}
    azure: full
    readPaths: [/var/log/app]
    commands:
      - true
      - name: git
        allow: [[status], [log, -1]]
        hosts: [github.com]
      - {name: make, build: true}
  - name: everyone
    match: {subjects: ["entra:*"]}
`

func parsePolicy(t *testing.T, text string) *policy.Policy {
	t.Helper()
	p, err := policy.Parse("policy.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestMatchProfile_ReturnsFirstMatch(t *testing.T) {
	p := parsePolicy(t, examplePolicy)
	for nameAndRoles, expected := range map[string]string{
		"key:ci": "sre", "entra:x sre": "sre", "entra:x other": "everyone",
		"cluster:x sre": "", "cluster:key:ci": "", "cluster:x entra:sre": "", "local": "",
	} {
		fields := strings.Fields(nameAndRoles)
		caller, err := p.ParseCaller(fields[0], fields[1:])
		if err != nil {
			t.Fatal(err)
		}
		profile, _ := p.MatchProfile(caller)
		if profile == nil && expected != "" || profile != nil && profile.Name != expected {
			t.Errorf("%s: expected %q, got %+v", nameAndRoles, expected, profile)
		}
	}
}

func TestMatchArgs_ComparesWholeArguments(t *testing.T) {
	git := parsePolicy(t, examplePolicy).Profiles[0].Commands[1]
	for args, expected := range map[string]bool{
		"status": true, "status -s": true, "log -1 x": true, "log": false, "log -10": false, "-c x status": false, "": false,
	} {
		if _, isAllowed := git.MatchArgs(strings.Fields(args)); isAllowed != expected {
			t.Errorf("git %s: expected %v", args, expected)
		}
	}
}

func TestParse_IgnoresEncodingAndWhitespace(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split(examplePolicy, ""), "\x00") + "\x00"
	for _, text := range []string{
		"\uFEFF" + examplePolicy, utf16,
		strings.ReplaceAll(examplePolicy, "\n", "\r\n"),
		strings.ReplaceAll(examplePolicy, "\n", "  \n\n"),
		strings.TrimSpace(examplePolicy), "---\n" + examplePolicy + "---\n",
	} {
		options := cmp.Options{cmpopts.IgnoreUnexported(policy.Policy{}), cmpopts.IgnoreFields(policy.Command{}, "Line")}
		if diff := cmp.Diff(parsePolicy(t, examplePolicy), parsePolicy(t, text), options); diff != "" {
			t.Errorf("%.40q:\n%s", text, diff)
		}
	}
}

func TestParse_ReportsErrorWithLineNumber(t *testing.T) {
	for _, edit := range [][3]string{
		{"readPaths", "readPath", `:13: unknown key "readPath"`},
		{"azure: full", "azure: yes", `:12: "azure" must be one of`},
		{"azure: full", "azure: full\n    azure: none", `:13: "azure" is given twice`},
		{"azure: full", "limits: {processes: 0}", `:12: "processes" must be from 1`},
		{"azure: full", `limits: {processes: "0"}`, `:12: "processes" must be a whole number`},
		{"azure: full", `limits: {processes: "010"}`, `:12: "processes" must be a whole number`},
		{"build: true", `build: "no"`, `:19: "build" must be true or false`},
		{"[[status], [log, -1]]", "[status]", `:17: an entry of "allow" must be a list`},
		{"[[status], [log, -1]]", "[]", `:17: "allow" must not be an empty list`},
		{"[[status], [log, -1]]", "", `:17: "allow" is empty`},
		{"[log, -1]", "[log -1]", `:17: "log -1" would be one argument`},
		{"- true", "- git status", ":15: "},
		{"- true", "- git", `:16: "git" is listed twice`},
		{"github.com", `"https://github.com"`, ":18: "},
		{"entra:sre", "entra:*", ":11: the role"},
		{`["key:ci"]`, `["entra:*"]`, `:21: "entra:*" can never match`},
		{"name: git", "name: az", ":16: argument rules on az"},
		{"- true", `- "*"`, ":15: "},
		{"[status]", "[git, status]", ":17: give only the arguments"},
		{"/var/log/app", "/var/log/*", ":13: the read path"},
		{"entra:sre", "sre", ":11: "},
		{"entra:sre", "entar:sre", `:11: the role "entar:sre" does not begin with an issuer's name`},
		{"entra:*", "entra:name@example.com", ":21: the subject"},
		{"/var/log/app", "logs", ":13: the read path"},
		{strings.Repeat("0", 64), "azs_KEY", `:8: "sha256" has the wrong format`},
		{"https://cluster", "http://cluster", ":5: "},
		{"11111111-1111-1111-1111-111111111111", "common", "the ID of one tenant"},
		{"    azure", "\tazure", "line 12 is indented with a tab"},
		{"azure: full", "azure:\u00a0full", "line 12 contains a no-break space"},
		{"issuers:", "```yaml\nissuers:", "line 1 is a Markdown code fence"},
		{"profiles:", "---\nprofiles:", "one YAML document"},
		{examplePolicy, "# nothing\n", "is empty"},
	} {
		_, err := policy.Parse("policy.yaml", []byte(strings.Replace(examplePolicy, edit[0], edit[1], 1)))
		if err == nil || !strings.Contains(err.Error(), edit[2]) || strings.Contains(err.Error(), "azs_KEY") {
			t.Errorf("%q: expected %q, got %v", edit[1], edit[2], err)
		}
	}
}

func TestRequiresAuth_TrueForEmptyPolicy(t *testing.T) {
	emptyPolicy := parsePolicy(t, "profiles: []")
	localPolicy := parsePolicy(t, "profiles: [{name: me, match: {subjects: [local]}}]")
	if !emptyPolicy.RequiresAuth() || localPolicy.RequiresAuth() {
		t.Error("expected only the policy for the local user to disable authentication")
	}
}

func TestParse_AcceptsAnyCaseAndQuotedScalars(t *testing.T) {
	profile := parsePolicy(t, `profiles:
  - name: &size "512"
    match: {subjects: [local]}
    azure: Read
    azureIdentity: SERVICE
    commands: [{name: make, build: "True"}, {name: ls, build: 'false'}]
    limits: {memoryMiB: *size, diskMiB: '2147483647'}`).Profiles[0]
	expected := &policy.Profile{
		Name: "512", Match: policy.Match{Subjects: []string{"local"}}, Azure: policy.AzureRead, AzureIdentity: "service",
		Commands: []policy.Command{{Name: "make", Build: true, Line: 6}, {Name: "ls", Line: 6}},
		Limits:   policy.Limits{MemoryMiB: 512, DiskMiB: 2147483647},
	}
	if diff := cmp.Diff(expected, profile); diff != "" {
		t.Error(diff)
	}
}
