//go:build linux

package e2e

import (
	"strings"
	"testing"
)

func TestDiagnostics_NameOnlyRelevantSettings(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=cat,env,git,sandboxprobe,ln,ls,sh,tee,touch,chmod")
	file := f.writeFile(f.outsideDir+"/file", "")
	readOnly := f.writeFile(f.root+"/read/file", "")
	f.writeFile(f.home+"/.gitconfig", gitIdentity)
	f.writeFile("script", "#!/bin/sh\n")
	f.runScript("git init -q ../read; git -C ../read commit -q --allow-empty -m x; " +
		"git init -q hooked; cp script hooked/.git/hooks/pre-commit; git init -q ..")
	client := f.setEnv("AZSHELTER_READ_PATHS=" + f.root + "/read").startStdio()
	for command, expected := range map[string]struct{ present, absent string }{
		"cat /proc/self/status":    {`read "/proc/self/status". Adding /proc to`, "its directory"},
		"ls /dev/pts":              {"no terminal", "AZSHELTER_"},
		"tee " + file:              {"adding it to AZSHELTER_WORKSPACE would allow writing it", "denied permission to read"},
		"tee " + readOnly:          {"denied permission to change", "READ_PATHS"},
		"ln " + readOnly + " link": {"Copy the file instead", "AZSHELTER_"},
		"env ./script":             {"AZSHELTER_BUILD_COMMANDS", "ALLOW_COMMANDS"},
		"git -C hooked commit --allow-empty -m x": {"AZSHELTER_BUILD_COMMANDS", "ALLOW_COMMANDS"},
		"git status":               {`the repository at "` + f.root + `"`, "denied permission to"},
		"sandboxprobe unix socket": {`the Unix socket "socket"`, "AZSHELTER_"},
	} {
		result := client.runLine(t, command)
		if !strings.Contains(result.Notes, expected.present) || strings.Contains(result.Notes, expected.absent) {
			t.Errorf("%s: expected %q and not %q in:\n%s", command, expected.present, expected.absent, result.Text())
		}
	}
	for _, command := range []string{"git clone ../read copy", "chmod 600 /dev/stdout", "touch -", "ls -l . missing"} {
		if result := client.runLine(t, command); strings.Contains(result.Notes, "sandbox") {
			t.Errorf("%s: expected no sandbox note:\n%s", command, result.Text())
		}
	}
}

func TestRedirection_OpensOnlyPathsGrantedToCommands(t *testing.T) {
	t.Parallel()
	client := newLocalFixture(t, "ALLOW_COMMANDS=echo,head,wc").startStdio()
	for _, source := range []string{"/dev/urandom", "/dev/zero", "/etc/passwd", "/proc/cpuinfo", "/usr/bin/env"} {
		assertOutput(t, client.runLine(t, "head -c 4 < "+source+" | wc -c"), "4\n", 0)
	}
	result := client.runLine(t, "echo a > /dev/stderr | wc -c ; echo b >> /dev/stdout | wc -c")
	assertOutput(t, result, "0\n2\n", 0)
	if result.Stderr != "a\n" {
		t.Errorf("stderr is %q", result.Stderr)
	}
	for _, redirection := range []string{"< /etc/shadow", "< /proc/self/environ", "< /dev/tty", ">> /etc/passwd"} {
		assertError(t, client.runLine(t, "wc "+redirection), "Redirection target", "did not run")
	}
}
