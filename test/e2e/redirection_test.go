//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"
	"time"
)

const originalContent = "b\na\n"

// writeTarget creates the file "target" with an old modification time, and the hard link "link" to it.
func (f *localFixture) writeTarget() {
	f.runScript(`rm -f target link; printf 'b\na\n' >target; ln target link; touch -d @1000000000.123456789 target`)
}

func (f *localFixture) assertFileContent(description, path, expected string) {
	f.Helper()
	actual := string(must(os.ReadFile(f.workspace + "/" + path)))
	if actual != expected {
		f.Errorf("%s: %s contains %q, expected %q", description, path, actual, expected)
	}
}

func TestRedirection_FailedStageLeavesTargetUnchanged(t *testing.T) {
	forEachLandlockABI(t, func(f *localFixture) {
		f.writeFile(f.outsideDir+"/bin/broken", "#!/no/such/interpreter\n")
		f.setEnv("ALLOW_COMMANDS=grep,sh,sleep,cat,broken", "PATH="+f.outsideDir+"/bin:"+os.Getenv("PATH"))
		client := f.startStdio()
		for description, command := range map[string][]string{
			"usage error":        strings.Fields("grep -n > target"),
			"earlier stage":      strings.Fields("grep -n > target | cat"),
			"reads its target":   strings.Fields("grep -E ( target > target"),
			"stderr":             {"sh", "-c", "exit 2", "2>", "target"},
			"both streams":       {"sh", "-c", "exit 2", ">", "target", "2>", "link"},
			"signal":             {"sh", "-c", "kill -9 $$", ">", "target"},
			"timeout":            strings.Fields("sleep 300 > target"),
			"trapped timeout":    {"sh", "-c", "trap 'exit 0' TERM; sleep 300 & wait", ">", "target"},
			"cannot start":       strings.Fields("broken > target 2>&1"),
			"later input absent": strings.Fields("cat ; cat > target < missing"),
		} {
			f.writeTarget()
			timeout := 60.0
			if strings.Contains(description, "timeout") {
				timeout = 1
			}
			result := client.runWithTimeout(f.T, command, timeout)
			assertContains(f.T, result.Text(), `"target" was left unchanged`, `as an argument, write \`)
			f.assertFileContent(description, "target", originalContent)
			f.assertFileContent(description, "link", originalContent)
			modified := must(os.Stat(f.workspace + "/target")).ModTime()
			if !modified.Equal(time.Unix(1000000000, 123456789)) {
				f.Errorf("%s: the modification time is %v", description, modified)
			}
		}
		assertContains(f.T, client.runLine(f.T, "grep -n > target").Notes, `To pass > as an argument, write \>.`)
	})
}

func TestRedirection_ReplacesTargetContent(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=cat,dd,echo,false,grep,ls,sed,sh,sort,true,wc")
	client := f.startStdio()
	for _, testCase := range []struct {
		command  []string
		expected string
	}{
		{strings.Fields("true > target"), ""},
		{strings.Fields("false > target"), ""},
		{strings.Fields("echo x > target"), "x\n"},
		{[]string{"sh", "-c", "echo x; exit 2", ">", "target"}, "x\n"},
		{[]string{"sh", "-c", "echo x >/dev/stdout; exit 2", ">", "target"}, "x\n"},
		{[]string{"sh", "-c", "cat t* | wc -c", ">", "target"}, "0\n"}, // An indirect read finds no old content.
		{strings.Fields("ls -A > target"), "link\ntarget\n"},
		{strings.Fields("sort target > target"), "a\nb\n"},
		{strings.Fields("sort < link > target"), "a\nb\n"},
		{strings.Fields("cat target | sed s/a/long/ > ./target"), "b\nlong\n"},
		{strings.Fields("grep a target > target 2> target"), "a\n"},
		{strings.Fields("grep x target > target"), ""},
		{strings.Fields("dd if=target conv=ucase > target"), "B\nA\n"},
		{strings.Fields("sort -o target target > target"), "a\nb\n"},
	} {
		f.writeTarget()
		result := client.runCommand(t, testCase.command...)
		description := strings.Join(testCase.command, " ")
		f.assertFileContent(description, "target", testCase.expected)
		f.assertFileContent(description, "link", testCase.expected)
		if result.IsError || result.Notes != "" {
			t.Errorf("%s:\n%s", description, result.Text())
		}
	}
}

func TestRedirection_LargeTargetIsNotCopied(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=echo,grep,dd")
	client := f.startStdio()
	f.writeTarget()
	f.runScript("truncate -s 100G target")
	assertContains(t, client.runLine(t, "grep -n > target").Notes, "left unchanged")
	result := client.runLine(t, "dd if=/dev/zero bs=1 count=1 seek=200G > target")
	assertOutput(t, result, "", 1)
	assertContains(t, result.Stderr, "over the disk limit")
	assertContains(t, f.runScript("stat -c %s target; head -c 4 target"), "107374182400\n"+originalContent)
	assertOutput(t, client.runLine(t, "echo x > target"), "", 0)
	f.assertFileContent("after success", "link", "x\n")
}

func TestRedirection_TargetInReadOnlyDirectory(t *testing.T) {
	forEachLandlockABI(t, func(f *localFixture) {
		client := f.setEnv("ALLOW_COMMANDS=echo,grep").startStdio()
		f.runScript("mkdir locked; echo old >locked/target; chmod 555 locked")
		defer f.runScript("chmod 755 locked")
		assertOutput(f.T, client.runLine(f.T, "grep -n > locked/target"), "", 2)
		f.assertFileContent("after failure", "locked/target", "old\n")
		assertOutput(f.T, client.runLine(f.T, "echo new > locked/target"), "", 0)
		f.assertFileContent("after success", "locked/target", "new\n")
	})
}

func TestStderrOperators_MatchBash(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=sh,sed")
	f.writeFile("both", "echo out; echo err >&2")
	client := f.startStdio()
	const resetFiles = "echo old >f; echo old >g"
	const listFiles = "ls; head f g"
	for _, operators := range []string{
		"2>&1", "2> f", "2>> f", "2>/dev/null", "2> /dev/null",
		"> f 2>&1", "2>&1 > f", ">> f 2>&1", "> f 2> g", "> f 2> f", "2> f 2> g", "2> f 2>&1", "2>&1 2>/dev/null",
		"2>&1 | sed s/^/piped/", "2>&1 > /dev/null | sed s/^/piped/", "2> f | sed s/^/piped/", "2>&1 argument",
	} {
		f.runScript(resetFiles)
		var stderr strings.Builder
		bash := f.commandUnsandboxed("bash", "-c", "sh both "+operators)
		bash.Stderr = &stderr
		expectedStdout := string(must(bash.Output()))
		expectedFiles := f.runScript(listFiles)

		f.runScript(resetFiles)
		result := client.runLine(t, "sh both "+operators)
		actualFiles := f.runScript(listFiles)
		if result.Stdout != expectedStdout || result.Stderr != stderr.String() || actualFiles != expectedFiles {
			t.Errorf("%s: expected %q, %q and %q, got %q, %q and %q",
				operators, expectedStdout, stderr.String(), expectedFiles, result.Stdout, result.Stderr, actualFiles)
		}
	}
}

func TestStderrOperators_StayConfined(t *testing.T) {
	t.Parallel()
	f := newLocalFixture(t, "ALLOW_COMMANDS=cat")
	file := f.writeFile(f.outsideDir+"/file", "content")
	client := f.startStdio()
	assertError(t, client.runCommand(t, "cat", "2>", file), "Redirection target")
	assertError(t, client.runCommand(t, "cat", "2>>", file), "Redirection target")
	assertContains(t, client.runCommand(t, "cat", file, "2>&1").Notes, "AZSHELTER_READ_PATHS")
}
