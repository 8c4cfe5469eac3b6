//go:build linux

package cloudshell_test

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/azshelter/azshelter/internal/limits"
	pb "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/test/emulator"
)

var edgeCaseCommands = []string{
	`cd /usr && pwd && exit 3`,
	`echo out; echo err >&2; exit 255`,
	`printf 'no newline'`,
	`echo 'user [ ~ ]$ '; echo '$ '; echo more`,
	`echo "unfinished`,
	`echo $(unfinished`,
	"cat <<EOF\nunfinished",
	"echo one\nif then\necho two",
	`echo trailing \`,
	"\n\nno_such_command",
	"# only a comment",
	`-x`,
	`echo "$_ $0 $# $- $? $LINENO ${BASH_SOURCE-none} ${FUNCNAME-none} ${BASH_ENV-none} $BASH_SUBSHELL"`,
	`set -e; false; echo unreachable`,
	`set -euo pipefail; echo "$missing"`,
	`set -x; echo traced`,
	`set -eux; trap 'echo bye' EXIT; echo "$_"; false`,
	`set -aCf; umask 777; IFS=a; shopt -s nocasematch; echo options`,
	`set -o posix; echo posix`,
	`trap 'echo "bye $?"' EXIT; (exit 4)`,
	`trap 'exit 9' EXIT; true`,
	`set -e; trap 'echo "$BASH_COMMAND failed"' EXIT; f() { false inside; }; f`,
	`trap -p EXIT; trap 'echo bye' EXIT; trap -p EXIT; trap - EXIT; trap -p EXIT`,
	`set -E; trap 'echo "failed $?"' ERR; false; exit 2`,
	`f() { trap 'echo returned' RETURN; echo in; }; f; echo after`,
	`trap 'echo debug' DEBUG; echo one`,
	`trap 'echo caught' INT; kill -INT $$; echo alive`,
	`trap : EXIT; false | true; echo "${PIPESTATUS[*]}"; echo a b; echo "$_"; false; echo $?`,
	`trap 'echo "$_ ${PIPESTATUS[*]} $? $LINENO"' EXIT; : last; (exit 2) | (exit 3)`,
	`set -ex; end() { echo "$?"; (exit 1) || exit; }; trap end EXIT; (exit 5)`,
	`trap 'echo "$0: $?"; no_such_command' EXIT INT; exit 2`,
	`trap 'echo bye' EXIT; trap -p EXIT | wc -l; (trap 'echo inner' EXIT; :); echo "$_ $-"`,
	`exec 7>&1; BASH_XTRACEFD=7; set -x; trap 'echo bye' EXIT; echo traced; false`,
	`BASH_XTRACEFD=1; set -x; echo traced`,
	`exec {BASH_XTRACEFD}>&1; set -x; f() { echo traced; }; f`,
	`trap : EXIT; g() { echo g; }; f() { trap 'echo returned' RETURN; g; }; f; g`,
	`trap : EXIT; f() { false | true; echo "$_ ${PIPESTATUS[*]} $-"; declare -pf f; }; f a; f b`,
	`grep -E '^Sig(Ign|Blk)' /proc/self/status`,
	`yes | head -1; echo "${PIPESTATUS[*]}"`,
	`exec echo replaced`,
	`exec 2>&1; echo merged >&2`,
	`exec >/dev/null; echo hidden; echo shown >&2`,
	`exec >&- 2>&- <&-; exit 6`,
	`exec 3>&1 4>&2 10>&1; echo three >&3; echo four >&4`,
	`exec > >(sleep 0.02; tr a-z A-Z); echo late`,
	`echo one >&2; echo two >/dev/stderr; echo three; echo four >/dev/stdout`,
	`jobs; wait`,
	`[[ -t 0 || -t 1 || -t 2 ]]`,
	`PATH=/nowhere; ls`,
	`unset PATH HOME TMPDIR; echo bare`,
	`for f in cat tee dd base64 gzip stat printf declare cd trap set unset eval pwd shopt local exit mapfile; do ` +
		`builtin eval "$f() { echo shadow; }"; done; cat`,
	`builtin() { echo shadow; }; command() { echo shadow; }; builtin`,
	"echo '\x01\x03\x04\x08\x11\x13\x15\x1a\x1b[A\x1c\x7f\r\t'",
	`echo '%s %41 | \n \\ \x41 ! !! ~ héllo 世界 🙂'`,
	`echo '%s %41 |. \n _ ie_us hidden ie_ue'; printf 'a\r\n\tb\n\n\n'`,
	`for i in {0..255}; do printf "\\x$(printf %x $i)"; done`,
	`printf 'a\0b'; printf '\0' >&2`,
	`head -c 8191 /dev/zero | tr '\0' a; head -c 8192 /dev/zero | tr '\0' b >&2`,
	`seq 20000; seq 10000 >&2`,
	`read -r first; echo "<$first>"; cat`,
	"echo " + strings.Repeat("x", 100_000),
}

func TestRun_MatchesLocalBash(t *testing.T) {
	f := newFixture(t, emulator.Options{SplitFrames: true, StatusBlocks: true})
	const stdin = "first\nsecond\x00\xff"
	for i, command := range edgeCaseCommands {
		request := &pb.RunRequest{Command: command, Stdin: []byte(stdin), Session: fmt.Sprint(i)}
		if diff := cmp.Diff(runLocalBash(t, command, stdin), newJobOutcome(f.runRequest(request))); diff != "" {
			t.Errorf("%.200q (-bash +driver):\n%.2000s", command, diff)
		}
		request.Command = `((1))`
		f.assertResult(f.runRequest(request), jobOutcome{})
	}
	if openedCount := f.azure.TerminalsOpened(); openedCount != 1 {
		t.Errorf("opened %d terminals, expected 1", openedCount)
	}
}

func runLocalBash(t *testing.T, command, stdin string) jobOutcome {
	var stdout, stderr bytes.Buffer
	// A terminal's shell does not inherit the signals that we ignore under nohup.
	bash := exec.CommandContext(t.Context(), "env", "--default-signal", "bash", "-c", "--", command)
	bash.Env = []string{"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8"}
	bash.Stdin = strings.NewReader(stdin)
	bash.Stdout = &stdout
	bash.Stderr = &stderr
	if err := bash.Run(); bash.ProcessState == nil {
		t.Fatal(err)
	}
	return jobOutcome{Stdout: stdout.String(), Stderr: stderr.String(), Code: int32(bash.ProcessState.ExitCode())}
}

func TestRun_AcceptsMaximumCommandAndStdin(t *testing.T) {
	f := newFixture(t, emulator.Options{MaxFrameBytes: 3072})
	stdin := bytes.Repeat([]byte("a line of text\n"), limits.MaxStdinBytes/15+1)[:limits.MaxStdinBytes]
	_, _ = rand.Read(stdin[:300_000])
	const prefix, suffix = "x=", "; echo ${#x}; sha256sum; unset x"
	paddingBytes := limits.MaxCommandBytes - len(prefix+suffix)

	result := f.runRequest(&pb.RunRequest{Command: prefix + strings.Repeat("y", paddingBytes) + suffix, Stdin: stdin})
	f.assertResult(result, jobOutcome{Stdout: fmt.Sprintf("%d\n%x  -\n", paddingBytes, sha256.Sum256(stdin))})
}

func TestRun_DisruptiveCommandDoesNotAffectNextCall(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.assertStdout(`kept=yes`, "")
	for command, code := range map[string]int32{
		`kill 0`:                   143,
		`kill -KILL $$`:            137,
		`kill $PPID; exit 7`:       7,
		`echo forged >/dev/tty`:    1,
		`stty sane </dev/tty`:      1,
		`ulimit -n 3 -f 0; exit 5`: 5,
		`ulimit -f 1; exit 5`:      5,
		`enable -n printf; exit 5`: 5,
		// The driver may recreate its store while rm is running, which makes rm fail with ENOTEMPTY.
		`until rm -rf "${TMPDIR:?}"/*; do :; done`:      0,
		`until rm -rf "${TMPDIR:?}"/*/job*; do :; done`: 0,
	} {
		result := f.runCommand("echo before; " + command)
		if string(result.GetStdout()) != "before\n" || result.ExitCode == nil || result.GetExitCode() != code {
			t.Errorf("%q returned %v, expected exit code %d", command, result, code)
		}
		f.assertStdout(`echo $kept`, "yes\n")
	}
}

func TestBashrc_AffectsCommandsButNotDriver(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.writeHomeFile(".bashrc", `set -u
		mkdir ~/bin; for tool in stty head timeout tee dd gzip base64 setsid rm; do ln -s /bin/false ~/bin/$tool; done
		printf() { echo shadow; }; export -f printf
		export job=mine STORE=mine work=mine GZIP=--nonsense LC_ALL=C.UTF-8`)
	f.assertStdout(`echo "é $job $STORE $work $LC_ALL"; printf; type -p gzip`,
		"é mine mine mine C.UTF-8\nshadow\n"+f.azure.Home()+"/bin/gzip\n")
}

func TestBashrc_MayExportDriverVariableNames(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.writeHomeFile("env.sh", `sourced=yes`)
	f.writeHomeFile(".bashrc", `export MAX_SESSIONS=a PRELUDE=b text=c NOTES=d kept_session=e BASH_ENV=~/env.sh`)
	f.assertStdout(`printenv MAX_SESSIONS PRELUDE text NOTES kept_session; echo $sourced ${BASH_ENV##*/}`,
		"a\nb\nc\nd\ne\nyes env.sh\n")

	f.writeHomeFile(".bashrc", `export POSIXLY_CORRECT=1`)
	f.restartService()
	f.assertStdout(`x=1; printenv POSIXLY_CORRECT; unset POSIXLY_CORRECT`, "1\n")
	f.assertStdout(`echo $x ${POSIXLY_CORRECT-gone}`, "1 gone\n")
}

func TestRun_LeavesHomeAndSettingsUnchanged(t *testing.T) {
	f := newFixture(t, emulator.Options{Mounted: true})
	f.writeHomeFile(".bashrc", `shopt -s histappend; PROMPT_COMMAND='history -a'`)
	f.writeHomeFile(".bash_history", "earlier\n")
	f.assertStdout(`cd /; x=1; az group list >/dev/null`, "")
	f.assertStdout(`stat -c %a "$TMPDIR"/*`, "700\n")
	f.Close()
	f.waitUntil("the terminal closes", func() bool { return f.azure.TerminalsOpen() == 0 })

	home := os.DirFS(f.azure.Home())
	names, _ := fs.Glob(home, "*")
	history, _ := fs.ReadFile(home, ".bash_history")
	if len(names) != 2 || string(history) != "earlier\n" {
		t.Errorf("the home directory contains %q, and the history is %q", names, history)
	}
	if f.countRequests("PUT", "/cloudconsole")+f.countRequests("DELETE", "") > 0 {
		t.Errorf("the settings or the console were changed: %v", f.azure.Requests())
	}
}

func TestRun_InheritsNoDriverDescriptors(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.assertStdout(`x=1`, "")
	f.assertStdout(`ls -l /proc/self/fd/ | grep -o 'azshelter-.*' | sed 's/.*[.]//'`, "stdin\n")
}
