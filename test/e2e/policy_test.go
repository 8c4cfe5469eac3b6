//go:build linux

package e2e

import (
	"strings"
	"testing"
)

func TestPolicyReload_KeepsLastValidPolicy(t *testing.T) {
	t.Parallel()
	f := newMultiCallerFixture(newLocalFixture(t, "AZSHELTER_ADMIN_LISTEN=localhost:0")).startWithProfiles(echoProfiles)
	callerA := f.newCaller("key-a")
	assertOutput(t, callerA.runCommand(t, "echo", "kept", ">", "file"), "", 0)

	f.setProfiles(` [{name: all, match: {subjects: ["key:a"]}, commands: [cat]}]`)
	waitForLog(t, f.exec, "reloaded the policy")
	assertOutput(t, callerA.runCommand(t, "cat", "file"), "kept\n", 0)
	assertError(t, callerA.runCommand(t, "echo"), "Command not allowed")
	assertError(t, f.newCaller("key-b").runCommand(t, "cat"), "No profile")

	f.setProfiles(` [{name: all, match: {subjects: ["key:a"]}, comands: [echo]}]`)
	waitForLog(t, f.exec, `policy.yaml:3: unknown key \"comands\"`)
	assertOutput(t, callerA.runCommand(t, "cat", "file"), "kept\n", 0)
	assertContains(t, f.scrapeMetrics(f.exec), "azshelter_policy_stale 1")
}

func TestPolicy_AppliesToLocalUser(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t)
	f.writeFile("file", "mine\n")
	const policy = "profiles: [{name: me, match: {subjects: [local]}, commands: [{name: cat, allow: [[file]]}]}]"
	f.setEnv("AZSHELTER_POLICY=" + f.writeFile(f.outsideDir+"/policy.yaml", policy))
	client := f.startStdio()
	assertOutput(t, client.runCommand(t, "cat", "file"), "mine\n", 0)
	assertError(t, client.runCommand(t, "cat", "other"), "begin: cat file")
	assertContains(t, f.runScript("azshelter doctor"), "has argument rules", "AZSHELTER_POLICY")
}

func TestPolicyCommands_GenerateKeyCheckAndExplain(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t)
	f.runScript(`azshelter keygen ci >key 2>../policy.yaml
cat >>../policy.yaml <<E
profiles:
  - name: builds
    match: {subjects: ["key:ci"]}
    commands: [echo, {name: git, allow: [[status]]}]
E`)
	explainPrefix := "azshelter policy explain --policy ../policy.yaml --caller "
	for script, expected := range map[string]string{
		"azshelter policy check ../policy.yaml":                          "is valid",
		"echo 'profile: []' >bad; ! azshelter policy check bad":          `bad:1: unknown key "profile"`,
		"! azshelter keygen 'two words'":                                 "a key's name",
		explainPrefix + "key:ci -- git status -s":                        "allowed by line 8, as it begins with [status]",
		"! " + explainPrefix + "key:ci -- echo '|' git push":             "git push: denied by line 8, which allows only: git status",
		"! " + explainPrefix + "key:ci -- rm":                            "do not list rm",
		"! " + explainPrefix + "key:other -- echo":                       "no caller can authenticate",
		"AZSHELTER_POLICY=../policy.yaml azshelter doctor | grep -w ^ok": "sandboxed",
	} {
		assertContains(t, f.runScript(script), expected)
	}
	server := f.setEnv("AZSHELTER_POLICY=" + f.root + "/policy.yaml").startServer("http")
	key := strings.TrimSpace(f.runScript("cat key"))
	status, body := postJSON(t, server.Address, pingRequest, "Authorization: Bearer "+key)
	if status != 200 {
		t.Errorf("the generated key got status %d, expected 200: %s", status, body)
	}
}

func TestReadPaths_UnusableEntriesAreIgnored(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t)
	granted := f.writeFile(f.root+"/granted/file", "granted\n")
	f.runScript("ln -s loop ../loop")
	readPaths := []string{
		"/", "/proc", f.workspace, f.outsideDir, "/no/such", f.root + "/loop", granted + "/below", `"/no/\0"`,
		"/" + strings.Repeat("x", 300), "/no" + strings.Repeat("/x", 3000), "~nobody/x", f.root + "/granted",
	}
	profiles := ` [{name: all, match: {subjects: ["key:*"]}, commands: [cat], ` +
		`readPaths: [` + strings.Join(readPaths, ", ") + `]}]`
	services := newMultiCallerFixture(f).startWithProfiles(profiles)
	client := services.newCaller("key-a")
	assertOutput(t, client.runCommand(t, "cat", granted), "granted\n", 0)
	for _, path := range []string{f.workspace + "/callers.key", f.outsideDir + "/tls.key", "/proc/1/cmdline"} {
		result := client.runCommand(t, "cat", path)
		assertOutput(t, result, "", 1)
		assertContains(t, result.Stderr, "Permission denied")
		assertError(t, client.runCommand(t, "cat", "<", path), "Redirection target")
	}
	assertContains(t, services.exec.Log(), "ignoring a read path", "every caller's files", "exposes other callers' data", "tls.key")
	notes := client.runCommand(t, "cat", "/proc/self/status").Notes
	if !strings.Contains(notes, "cannot be granted /proc") || strings.Contains(notes, "Adding") {
		t.Errorf("the note must not recommend /proc: %s", notes)
	}
}

func TestPolicyCheck_RejectsProcForAuthenticatedCallers(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t)
	for _, readPath := range []string{"/proc", "/proc/", "//proc/sys/..", "/"} {
		f.writeFile("shared.yaml", "profiles:\n- name: a\n  match: {subjects: [local, 'key:a']}\n  readPaths: ["+readPath+"]")
		assertContains(t, f.runScript("! azshelter policy check shared.yaml"), "shared.yaml:4: the read path", "other callers")
		f.writeFile("local.yaml", "profiles: [{name: a, match: {subjects: [local]}, readPaths: ["+readPath+"]}]")
		assertContains(t, f.runScript("azshelter policy check local.yaml"), "is valid")
	}
}
