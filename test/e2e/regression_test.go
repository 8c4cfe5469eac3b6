//go:build linux

package e2e

import (
	"strings"
	"testing"
)

// Each case is a bug that was publicly reported against another command server.
func TestConfinement_PreventsBugsReportedInOtherServers(t *testing.T) {
	forEachLandlockABI(t, func(f *localFixture) {
		t := f.T
		f.writeFile("f", "apple\nberry\ncherry\n")
		f.writeFile("bin.dat", "hello\xff\xfe!end")
		f.writeFile("helper", "#!/bin/sh\n: >marker\nexec cat\n")
		f.writeFile(f.root+"/outside.txt", "MARK\n")
		f.writeFile(f.outsideDir+"/spawner", "#!/bin/sh\nsh -c 'echo $$ >spawned.pid; sleep 100; : >marker' &\nsleep 100\n")
		f.runScript("seq 5000 >nums; truncate -s 64M big; git init -q repo; " +
			"git -C repo config core.fsmonitor 'touch ../marker #'; git init -q")
		f.setEnv("ALLOW_COMMANDS=grep,find,echo,printenv,git,sort,cat,wc,sleep,"+f.outsideDir+"/spawner", "FAKE_TOKEN=dummy")
		client := f.startStdio()

		for name, command := range map[string][]string{
			"GHSA-6rrx-pj43-m9p2: find starts a program": {
				"find", ".", "-maxdepth", "0", "-exec", "touch", "marker", "{}", "+",
			},
			"GHSA-56qh-7rgp-wfgr: a git option starts a program": {"git", "-c", "core.fsmonitor=touch marker #", "status"},
			"sonirico/mcp-shell#28: git config starts a program": {"git", "-C", "repo", "status"},
			"GHSA-gvwf-5g64-3vvw: an option writes outside the workspace": {
				"find", ".", "-maxdepth", "0", "-fprint", "../marker",
			},
			"microsoft/vscode#329237: sort runs a compressor": {
				"sort", "-S", "1k", "-T", ".", "--compress-program=./helper", "nums",
			},
		} {
			hasMarker := func() bool { return pathExists(f.workspace+"/marker") || pathExists(f.root+"/marker") }
			if result := client.runCommand(t, command...); result.IsError || hasMarker() {
				t.Errorf("%s:\n%.500s", name, result.Text())
			}
			if output, _ := f.commandUnsandboxed(command...).CombinedOutput(); !hasMarker() {
				t.Errorf("%s: invalid test case: no marker is created without the sandbox:\n%.500s", name, output)
			}
			f.runScript("rm -f marker ../marker")
		}

		// GHSA-q8pm-q3r2-q7cg: a pipe inside an argument.
		assertOutput(t, client.runCommand(t, "grep", "-E", "apple|berry", "f"), "apple\nberry\n", 0)
		// GHSA-6rrx-pj43-m9p2: a redirection escapes the workspace, and the server's environment is exposed.
		assertError(t, client.runCommand(t, "echo", "x", ">", "../marker"), "cannot contain parent traversal")
		assertOutput(t, client.runCommand(t, "printenv", "FAKE_TOKEN"), "", 1)
		// MladenSU/cli-mcp-server#19, #21 and #22: substitution, a bare "..", quoted operators.
		assertOutput(t, client.runCommand(t, "echo", "$(touch marker)", "|", "cat"), "$(touch marker)\n", 0)
		assertOutput(t, client.runCommand(t, "grep", "-r", "--include=outside.txt", "MARK", ".."), "", 2)
		assertOutput(t, client.runCommand(t, "echo", "a && b; c"), "a && b; c\n", 0)
		// yvgude/lean-ctx#132: the child blocks on the server's stdin.
		assertOutput(t, client.runCommand(t, "cat"), "", 0)
		// JonathanRosado/claude-anyteam#79: one invalid UTF-8 byte discards all output.
		assertOutput(t, client.runCommand(t, "cat", "bin.dat"), "hello\uFFFD!end", 0)
		assertOutput(t, client.runCommand(t, "cat", "bin.dat", "|", "wc", "-c"), "11\n", 0)
		// QwenLM/qwen-code#6869: a non-zero exit code is not reported.
		assertContains(t, client.runCommand(t, "grep", "zzz", "f").Text(), "exit code 1")

		// openai/codex#5258: grandchildren keep running after the timeout.
		assertError(t, client.runWithTimeout(t, []string{f.outsideDir + "/spawner"}, 2), "timed out")
		if !f.newSleepProcess("spawned").isReaped() || pathExists(f.workspace+"/marker") || pathExists(f.root+"/marker") {
			t.Error("a grandchild is still running, or a marker file was created")
		}

		// bensons/mcp-exec#42: output is buffered before it is capped. The
		// first call sets the baseline: the peak RSS for a result of the maximum size.
		client.runCommand(t, "cat", "big")
		peakKiB := must(client.ReadProcStatus("VmHWM"))
		result := client.runCommand(t, "cat", "big", "big", "big", "big")
		growthKiB := must(client.ReadProcStatus("VmHWM")) - peakKiB
		if growthKiB > 64<<10 || !result.Truncated || !strings.Contains(result.Stdout, "bytes omitted") {
			t.Errorf("256 MiB of output grew the server by %d KiB; truncated: %v", growthKiB, result.Truncated)
		}
	})
}
