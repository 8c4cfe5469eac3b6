//go:build linux

package cloudshell_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	pb "github.com/azshelter/azshelter/proto/azshelter/cloudshell/v1"
	"github.com/azshelter/azshelter/test/emulator"
)

func TestSession_PersistsStateAcrossCalls(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	for i, c := range []struct{ set, get, expected string }{
		{`cd /usr; cd bin`, `pwd; cd -`, "/usr/bin\n/usr\n"},
		{`mkdir $'odd \n'; cd $'odd \n'`, `echo "${PWD##*/}"`, "odd \n\n"},
		{`plain=$'a\n"b" $c \xff'; export shared=é`, `echo "$plain"; printenv plain shared; :`, "a\n\"b\" $c \xff\né\n"},
		{`list=(a 'b c'); declare -A map=([k]=v)`, `echo "${list[1]} ${map[k]}"`, "b c v\n"},
		{`declare -A empty; declare -i n=1`, `empty[a]=1 empty[b]=2 n+=1; echo "${#empty[@]} $n"`, "2 2\n"},
		{`target=1; declare -n ref=target`, `ref=2; echo $target`, "2\n"},
		{`unset USER; export -n TERM`, `echo "${USER-gone} $TERM"; printenv TERM; :`, "gone xterm\n"},
		{`readonly fixed=1`, `fixed=2; echo $fixed`, "2\n"},
		{`PATH=/nowhere`, `echo $PATH`, "/nowhere\n"},
		{"my-f() { cat <<EOF\nhi $1\nEOF\n}; g() { echo g; }; export -f g", `my-f you; bash -c g`, "hi you\ng\n"},
		{"shopt -s extglob\nf() { case $1 in +(a)) echo many;; esac; }", `f aaa`, "many\n"},
		{"shopt -s extglob\nf() { case $1 in +(a)) ;; esac; }; shopt -u extglob", `type -t f`, "function\n"},
		{`set -euo pipefail; x=1`, `false; echo "$x$missing"`, "1\n"},
		{`x=1; exit 3`, `echo $x`, "1\n"},
		{`set -e; x=1; false; x=2`, `echo $x`, "1\n"},
		{`x=1; (x=2); x=3 | cat; { x=4; } &`, `echo $x`, "1\n"},
		{`x=1; f() { local x=2 PATH=/nowhere; exit; }; f`, `env echo $x`, "1\n"},
		{`x=1; exec true`, `echo $x`, "1\n"},
		{`trap : EXIT; x=1`, `echo $x`, "1\n"},
		{`set -e; trap : EXIT; x=1; false`, `echo $x`, "1\n"},
		{`trap : EXIT; x=1; trap - EXIT`, `echo $x`, "1\n"},
		{`trap : EXIT; for ((x = 0; x < 5000; x++)); do :; done`, `echo $x`, "5000\n"},
		{`x=1; trap : EXIT`, `echo $x`, "1\n"},
		{`main() { trap : EXIT; x=1; }; main`, `echo $x`, "1\n"},
		{`echo 'tr''ap : EXIT; x=1' >lib.sh; . lib.sh; :`, `echo $x`, "1\n"},
		{`trap : EXIT; x=1; Y=1 exec true`, `echo $x$Y`, "1\n"},
		{`trap : EXIT; x=1; command exec true`, `echo $x`, "1\n"},
		{`trap : EXIT; main() { x=1; exec true; }; main`, `echo $x`, "1\n"},
		{`trap : EXIT; f() { trap : EXIT; x=1; exit; }; main() { local y=2; f; }; main`, `echo $x$y; declare -Ft`, "1\n"},
		{`x=1; trap -p`, `echo $x`, "1\n"},
		{`trap : DEBUG; x=1`, `echo $x`, "1\n"},
		{`trap 'x=2; cd /usr # done' EXIT; x=1`, `echo $x $PWD`, "2 /usr\n"},
		{`x=1; trap x=2 EXIT`, `echo $x; type -t trap exit`, "2\nbuiltin\nbuiltin\n"},
		{`end() { local y=1; x=2; exit 3; }; main() { trap end INT EXIT; x=1; }; main`, `echo $x$y`, "2\n"},
		{`BASH_MINE=1; export BASH_ENV=~/env.sh; echo 'y=2' >~/env.sh`, `echo $BASH_MINE; bash -c 'echo $y'`, "1\n2\n"},
		{`BASH_MINE=1; f() { local BASH_MINE=2; exit; }; f`, `echo $BASH_MINE`, "1\n"},
		{`my-f() { :; }; export POSIXLY_CORRECT=1`, `printenv POSIXLY_CORRECT; [[ -o posix ]]`, "1\n"},
		{`set -o posix`, `[[ -o posix ]] || echo off`, "off\n"},
		{`export MAX_SESSIONS=1 STORE=2`, `printenv MAX_SESSIONS STORE`, "1\n2\n"},
		{`builtin() { :; }; declare() { :; }; printf() { :; }; cd() { echo mine; }; x=1`, `cd; echo $x`, "mine\n1\n"},
	} {
		if notice := f.runRequest(&pb.RunRequest{Command: c.set, Session: fmt.Sprint(i)}).GetNotice(); notice != "" {
			t.Errorf("%q: %s", c.set, notice)
		}
		f.assertResult(f.runRequest(&pb.RunRequest{Command: c.get, Session: fmt.Sprint(i)}), jobOutcome{Stdout: c.expected})
	}
	f.assertStdout(`pwd; echo "${x-apart}"`, f.azure.Home()+"\napart\n")
}

func TestSession_ExcludesLocalsOfInterruptedFunction(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.assertStdout(`x=1 a=(1); g() { local x=3 IFS=, a=(2) n; "$@"; }; `+
		`f() { local x=2; local -r y=2; local -n r=x; z=$1; t=1 g "$@"; }`, "")
	for _, lastCommand := range []string{"false", "exit"} {
		f.runCommand(`set -e; f ` + lastCommand)
		f.assertStdout(`echo "$x $a ${y-no} ${r-no} ${t-no} ${#IFS} $z ${x@a}${HOME@a}"`, "1 1 no no no 3 "+lastCommand+" x\n")
	}
}

func TestSession_PersistsUnset(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.assertStdout(`x=1; f() { :; }`, "")
	f.assertStdout(`unset x f`, "")
	f.assertStdout(`echo "${x-gone}"; type -t f || echo gone`, "gone\ngone\n")
}

func TestSession_MergesChangesOfConcurrentJobs(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.assertStdout(`a=old b=old`, "")
	slow := f.runAsync(formatBarrier("go") + `; a=slow`)
	f.waitForBarrier("go")
	f.assertStdout(`cd /usr; b=quick`, "")
	f.releaseBarrier("go")
	f.assertResult(f.requireResult(slow()), jobOutcome{})
	f.assertStdout(`echo "$PWD $a $b"`, "/usr slow quick\n")
}

func TestSession_LoadFailureRejectsCommand(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.assertStdout(`x=1`, "")
	files, _ := filepath.Glob(f.azure.TempDir() + "/*/sessions/default")
	if err := os.WriteFile(files[0], []byte("func:f\x00f() {\x00"), 0o600); err != nil {
		t.Fatal(err)
	}
	f.assertRejectedUntilReconnect("function f could not be restored")
	f.assertStdout(`ls`, "")
}

func TestSession_ReportsUnsavedState(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.assertContains(f.runCommand(`printf -v big %200000s; export big`).GetNotice(), "big was saved but is no longer exported")
	f.assertStdout(`/bin/echo ${#big}`, "200000\n")

	f.assertContains(f.runCommand(`printf -v huge %2000000s`).GetNotice(), "at most 1 MiB")
	f.assertContains(f.runCommand(`x=1; kill -KILL $$`).GetNotice(), "were not saved")
	f.assertStdout(`echo "${#huge} ${x-none}"`, "0 none\n")
}

func TestSession_SavesChangesOrReportsLoss(t *testing.T) {
	f := newFixture(t, emulator.Options{})
	f.writeHomeFile("lib.sh", `trap 'x=1' EXIT`)
	for i, command := range []string{
		`trap : EXIT; x=1; kill -KILL $$`,
		`exec 2>&1; x=1; kill -KILL $$`,
		`trap -p; x=1; kill -KILL $$`,
		`trap : EXIT; x=1; Y='a b' exec true`,
		`trap : EXIT; f() { x=1; exec true; }; call=f; $call`,
		`trap : EXIT; f() { trap : EXIT; x=1; exit; }; call=f; $call`,
		`trap : EXIT; for ((i = 0; i < 3000; i++)); do :; done; x=1; exec true`,
		`trap : DEBUG; trap : EXIT; x=1`,
		`set -e; trap 'x=1; false' EXIT`,
		`trap 'x=1; exec true' EXIT; :`,
		`set -o posix; trap 'x=1; exit' EXIT; :`,
		`. ~/lib.sh`,
		`ulimit -f 1; x=1`,
	} {
		notice := f.runRequest(&pb.RunRequest{Command: command, Session: fmt.Sprint(i)}).GetNotice()
		saved := f.runRequest(&pb.RunRequest{Command: `printf %s "$x"`, Session: fmt.Sprint(i)}).GetStdout()
		if string(saved) != "1" && !strings.Contains(notice, "saved") {
			t.Errorf("%q lost x, and the notice is %q", command, notice)
		}
	}
}
