package denylist_test

import (
	"strings"
	"testing"

	"github.com/azshelter/azshelter/services/exec/internal/denylist"
)

func TestCheck_RejectsCommandsThatStartPrograms(t *testing.T) {
	for _, line := range []string{
		"bash", "/usr/bin/python3.12", "PowerShell.EXE", "npm.cmd", "xargs", "sed p",
		"find . -execdir x", "gfind -fprintf x", "awk -fscript", "gawk system(x)", "awk NR>1",
		"tar -Ix", "tar --to-command=x", "bsdtar --use-compress-program x",
		"tar --checkpoint-action=exec=x", "tar --rsh-command=x",
		"sort --compress-program=x",
		"git -c a=b status", "git -C dir -ca=b status", "git -C status config a b",
		"git --config-env=a=B status", "git --exec-path=x status",
		"git fetch --upload-pack=x", "git push --receive-pack=x", "git fetch ext::x",
		"git clone -c a=b x", "git clone -qu x y", "git clone --config a=b x",
		"echo a;b", "echo `a`", "echo a&&b", "echo a\nb",
	} {
		if denylist.Check(strings.Split(line, " ")) == nil {
			t.Errorf("%q is allowed", line)
		}
	}
}

func TestCheck_AllowsOrdinaryCommands(t *testing.T) {
	for _, line := range []string{
		"ls -l", "shasum", "grep -E a|b", "find . -name x -print", "awk {print}", "tar czf a b", "sort -c",
		"git status", "git switch -c branch", "git log config", "git clone --depth 1 x",
	} {
		if err := denylist.Check(strings.Split(line, " ")); err != nil {
			t.Errorf("%q: %v", line, err)
		}
	}
}
