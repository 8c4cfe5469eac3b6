//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/azshelter/azshelter/test/harness"
)

func TestOperators_FollowShellSemantics(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=echo,cat,head,wc,yes,true,false,find,printf,grep")
	client := f.startStdio()
	for _, testCase := range []struct {
		command, stdin, stdout string
		exitCode               int
	}{
		{"yes | head -2", "", "y\ny\n", 0},
		{"cat | cat | wc -l", "a\nb\n", "2\n", 0},
		{"false | true", "", "", 0},
		{"true | false", "", "", 1},
		{"false && echo no || echo yes ; echo end", "", "yes\nend\n", 0},
		{"true || echo no && echo yes", "", "yes\n", 0},
		{"echo a > f ; echo b >> f ; cat < f", "", "a\nb\n", 0},
		{"> g echo a | wc -c ; cat g", "", "0\na\n", 0},
		{"cat < f", "ignored", "a\nb\n", 0},
		{"echo gone > /dev/null", "", "", 0},
		{"echo a > " + f.workspace + "/h && cat h |", "", "a\n", 0},
		{"true ; cat < missing || echo next", "", "next\n", 0},
		{"echo a > no/such/directory", "", "", 1},
		{`find . -name f -exec echo found {} \;`, "", "found ./f\n", 0},
		{`echo \| \&& \> \\; * ~ $HOME \2>&1 &`, "", `| && > \; * ~ $HOME 2>&1 &` + "\n", 0},
		{"cat | wc -c", strings.Repeat("x", 6<<20), fmt.Sprintln(6 << 20), 0},
		{"true", strings.Repeat("x", 1<<20), "", 0},
	} {
		t.Run(testCase.command, func(t *testing.T) {
			args := harness.Args{"command": strings.Fields(testCase.command), "stdin": testCase.stdin}
			assertOutput(t, client.callTool(t, "shell_execute", args), testCase.stdout, testCase.exitCode)
		})
	}
	assertOutput(t, client.runCommand(t, "printf", "[%s]", "", " a "), "[][ a ]", 0)
}

func TestValidation_RejectsWholeCommandIfAnyStageIsInvalid(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=touch,cat,not-installed")
	existingFile := f.writeFile("kept", "content")
	f.runScript("ln -s ../outside link; ln -s ../outside/new dangling; mkfifo fifo")
	client := f.startStdio()
	for suffix, expectedError := range map[string]string{
		"; rm -rf x":             "Command not allowed: rm",
		"|| /bin/cat":            "Command not allowed: /bin/cat",
		"| not-installed":        "not-installed is allowed, but is not installed",
		"; cat > ../x":           "Redirection target cannot contain parent traversal",
		"; cat > /etc/x":         "Redirection target must be relative to the working directory",
		"; cat > /dev/tty":       "Redirection target must be relative to the working directory",
		"; cat > link/x":         "Redirection target escapes the working directory",
		"; cat < link/../home/x": "Redirection target cannot contain parent traversal",
		"< missing":              "Failed to open input file: missing",
		"< fifo":                 "Failed to open input file: fifo",
		"| | cat":                "Empty command before pipe operator",
		"&&":                     "Unexpected shell operator: &&",
		">":                      "Missing path for output redirection",
	} {
		result := client.runLine(t, "touch marker > kept "+suffix)
		assertError(t, result, "Error executing command: ", expectedError, "did not run")
	}
	if pathExists(f.workspace+"/marker") || string(must(os.ReadFile(existingFile))) != "content" {
		t.Error("part of a rejected command ran")
	}
	if result := client.runCommand(t, "cat", ">", "dangling"); result.Exit() == 0 || pathExists(f.outsideDir+"/new") {
		t.Errorf("a redirection escaped the workspace through a dangling symlink:\n%s", result.Text())
	}
}

func TestWorkingDirectory_IsRestrictedToWorkspace(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=pwd,touch,cat")
	f.writeFile("sub/file", "")
	f.runScript("ln -s ../outside link")
	client := f.startStdio()
	runInDirectory := func(directory string) harness.Result {
		return client.callTool(t, "shell_execute", harness.Args{"command": strings.Fields("pwd"), "directory": directory})
	}
	assertOutput(t, runInDirectory("sub"), f.workspace+"/sub\n", 0)
	assertOutput(t, runInDirectory(f.workspace+"/sub/.."), f.workspace+"\n", 0)
	assertError(t, runInDirectory("missing"), "Directory does not exist: ")
	assertError(t, runInDirectory("sub/file"), "Not a directory: ")
	assertError(t, runInDirectory("link"), "Directory is not accessible: ", "AZSHELTER_WORKSPACE")

	client = f.setEnv("AZSHELTER_WORKSPACE=").startStdio()
	assertOutput(t, client.runCommand(t, "cat", "sub/file"), "", 0)
	assertContains(t, client.runCommand(t, "touch", "new").Notes, "denied permission to change", "AZSHELTER_WORKSPACE")
	assertError(t, client.runCommand(t, "pwd", ">", "new"), "AZSHELTER_WORKSPACE")

	secret := f.writeFile(f.home+"/secret", "")
	for _, directory := range []string{f.home, f.root, "/"} {
		f.Directory = directory
		assertOutput(t, f.startStdio().runCommand(t, "cat", secret), "", 1)
	}
}

func TestPrivateDirectories_HomePersistsAndTempIsPerServer(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=sh,cat")
	first := f.startStdio()
	first.runCommand(t, "sh", "-c", "echo a >$HOME/cache; echo b >$TMPDIR/file")
	assertOutput(t, first.runCommand(t, "sh", "-c", "cat $HOME/cache $TMPDIR/file"), "a\nb\n", 0)
	assertOutput(t, f.startStdio().runCommand(t, "sh", "-c", "cat $HOME/cache $TMPDIR/file"), "a\n", 1)
}

func TestOutputLimit_KeepsHeadAndTail(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=seq,sh,head")
	client := f.startStdio()
	result := client.runCommand(t, "seq", "1000000")
	const size = 6888896
	truncationMarker := fmt.Sprintf("\n[... %d bytes omitted ...]\n", size-128<<10)
	hasHeadAndTail := strings.HasPrefix(result.Stdout, "1\n2\n") && strings.HasSuffix(result.Stdout, "\n1000000\n")
	if !result.Truncated || result.Exit() != 0 || !hasHeadAndTail || !strings.Contains(result.Stdout, truncationMarker) {
		t.Errorf("got %.50q … %s", result.Stdout, result.Notes)
	}

	// JSON encodes each NUL byte as the six bytes \u0000.
	var raw json.RawMessage
	zeroBytesArgs := harness.Args{"command": []string{"sh", "-c", "head -c 1M /dev/zero; head -c 1M /dev/zero >&2"}}
	params := harness.Args{"name": "shell_execute", "arguments": zeroBytesArgs}
	f.requireNoError(client.Request(t.Context(), "tools/call", params, &raw))
	if len(raw) > 1_000_000 || len(raw) < 500_000 {
		t.Errorf("the response has %d bytes, expected 500,000 to 1,000,000", len(raw))
	}

	result = f.setEnv("MCP_SHELL_OUTPUT_LIMIT_BYTES=6888896").startStdio().runCommand(t, "seq", "1000000")
	if result.Truncated || len(result.Stdout) != size {
		t.Errorf("expected no truncation at exactly the limit, got %d bytes", len(result.Stdout))
	}
}

func TestDiagnostics_ExplainDeniedOperations(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=cat,chmod,env,find,sh,sandboxprobe,ls")
	file := f.writeFile(f.outsideDir+"/a file", "")
	f.writeFile("script", "#!/bin/sh\n")
	client := f.startStdio()
	for note, command := range map[string][]string{
		`run "id". Listing it in ALLOW_COMMANDS`:                      {"find", ".", "-maxdepth", "0", "-exec", "id", `\;`},
		`run "uname". Listing it in ALLOW_COMMANDS`:                   {"sh", "-c", "uname"},
		"AZSHELTER_BUILD_COMMANDS":                                    {"env", "./script"},
		`read "` + file + `". Adding its directory to AZSHELTER_READ`: {"cat", file},
		`read "` + f.outsideDir + `"`:                                 {"ls", ".." + "/outside"},
		`change "` + file + `". Adding its directory to AZSHELTER_W`:  {"chmod", "600", file},
		`change "` + f.root + `/x"`:                                   {"sh", "-c", "echo >../x"},
		"A command has no network":                                    {"sandboxprobe", "listen", ""},
	} {
		result := client.runCommand(t, command...)
		assertContains(t, result.Notes, note)
		assertContains(t, result.Text(), note)
	}
	if notes := client.runCommand(t, "sh", "-c", "echo 'cat: script: Permission denied' >&2").Notes; notes != "" {
		t.Errorf("a note reports a denial for an allowed path: %s", notes)
	}
}

func TestWritablePrograms_RunOnlyAsBuildCommands(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t)
	f.writeFile("bin/tool", "#!/bin/sh\necho tool\n")
	secret := f.writeFile(f.outsideDir+"/bin/deploy", "#!/bin/sh\n# secret\n")
	f.writeFile(f.outsideDir+"/lib/secret", "secret")
	f.runScript("ln -s " + secret + " bin/planted; ln -s ../outside/lib lib")
	f.setEnv("PATH="+f.workspace+"/bin:"+os.Getenv("PATH"), "ALLOW_COMMANDS=tool,planted,sh,./built")
	assertError(t, f.startStdio().runCommand(t, "tool"), "Commands can replace", "AZSHELTER_BUILD_COMMANDS")

	client := f.setEnv("AZSHELTER_BUILD_COMMANDS=tool,planted,sh,./built").startStdio()
	assertOutput(t, client.runCommand(t, "tool"), "tool\n", 0)
	assertOutput(t, client.runCommand(t, "sh", "-c", "cp bin/tool built", "&&", "./built"), "tool\n", 0)
	// Symlinks in the workspace must not extend read access.
	assertOutput(t, client.runCommand(t, "sh", "-c", "cat bin/planted lib/secret"), "", 1)
}

func TestProgramResolution_DetectsUpgradeWithoutRestart(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=tool")
	client := f.setEnv("PATH=" + f.outsideDir + ":" + os.Getenv("PATH")).startStdio()
	assertError(t, client.runCommand(t, "tool"), "not installed")
	tool := f.writeFile(f.outsideDir+"/tool", "#!/bin/sh\necho 1\n")
	assertOutput(t, client.runCommand(t, "tool"), "1\n", 0)
	f.requireNoError(os.Rename(f.writeFile(tool+".new", "#!/bin/sh\necho 2\n"), tool))
	waitUntil(t, "the new version runs", func() bool { return client.runCommand(t, "tool").Stdout == "2\n" })
}

func TestGit_UsesUserIdentityAndLinkedWorktree(t *testing.T) {
	forEachLandlockABI(t, func(f *localFixture) {
		f.writeFile(f.home+"/.gitconfig", "[user]\nname = A \\\"Quoted\\\" User\nemail = user@example.com\n"+
			"[http]\nextraHeader = secret\n[core]\nexcludesFile = ~/ignored\n")
		f.writeFile(f.home+"/ignored", ".env\n")
		f.runScript("cd ../outside; git init -q; git commit -q --allow-empty -m first; " +
			"git worktree add -q ../w; cd ../w; touch .env file")
		client := f.setEnv("ALLOW_COMMANDS=git,cat").startStdio()
		result := client.runLine(f.T, "git add . && git commit -qm second && git log -1 --name-only --format=%an<%ae>")
		assertOutput(f.T, result, "A \"Quoted\" User<user@example.com>\n\nfile\n", 0)
		assertOutput(f.T, client.runCommand(f.T, "git", "config", "http.extraHeader"), "", 1)

		// A .git file that commands could have written grants no access to another repository.
		f.runScript("git init -q ../home/private; git -C ../home/private commit -q --allow-empty -m x; " +
			"git -C ../home/private worktree add -q ../other; cp ../home/other/.git .git")
		assertOutput(f.T, f.startStdio().runCommand(f.T, "cat", f.home+"/private/.git/config"), "", 1)
	})
}

func TestOptionalSandbox_FallsBackToArgumentChecks(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "AZSHELTER_LANDLOCK_ABI=0",
		"ALLOW_COMMANDS=echo,cat,sh,find,sleep,printenv", "FAKE_TOKEN=secret")
	result := f.startStdio().runCommand(t, "echo")
	assertError(t, result, "sandbox is unavailable", "AZSHELTER_SANDBOX=optional", "did not run")

	client := f.setEnv("AZSHELTER_SANDBOX=optional").startStdio()
	waitForLog(t, client.Process, "WITHOUT A SANDBOX")
	assertOutput(t, client.runLine(t, "echo hi | cat > f && cat f"), "hi\n", 0)
	assertOutput(t, client.runCommand(t, "printenv", "FAKE_TOKEN"), "", 1)
	assertError(t, client.runCommand(t, "sh", "-c", "id"), "Command rejected by default security policy: sh")
	result = client.runLine(t, "echo | find . -exec id {} +")
	assertError(t, result, "Command rejected by default security policy: find -exec")
	assertError(t, client.runLine(t, "echo > ../x"), "Redirection target")
	assertError(t, client.runWithTimeout(t, strings.Fields("sleep 300"), 0.2), "timed out")
}
